package plan

import (
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"foundry/internal/git"
	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/internal/signing"
	"foundry/worktree"
)

// hostCheckout is the user's own checkout of the repository, or "" if the sandbox is made from a remote one.
func hostCheckout(source worktree.Source) string {
	if source.Local {
		return source.Location
	}
	return ""
}

const signingConfig = "signing.gitconfig"

// GuestSigningConfig is where a sandbox that signs its commits has the settings for that.
const GuestSigningConfig = record.GuestEtc + "/" + signingConfig

// addSigning turns signing on for the sandbox's own repository and its worktrees. Those that a project's tests make
// would be refused, and so must not ask. The variable follows the record, which a file in the home would not.
func addSigning(env map[string]string, box *record.Sandbox) {
	if box.Settings.Git.Signing == (signing.Key{}) {
		return
	}
	var includes []string
	for _, dir := range []string{worktree.GuestGitDir, worktree.GuestGitDir + "/worktrees/"} {
		includes = append(includes, "'includeIf.gitdir:"+dir+".path="+GuestSigningConfig+"'")
	}
	// GIT_CONFIG_COUNT may be the user's, and is unknown before git 2.31.
	env["GIT_CONFIG_PARAMETERS"] = strings.Join(includes, " ")
}

// renderSigning writes the settings that addSigning names, and the program that they name in turn.
func renderSigning(box *record.Sandbox) error {
	if box.Settings.Git.Signing == (signing.Key{}) {
		return nil
	}
	c := config.New()
	// The gateway signs for nobody else, whatever the home's settings have come to say.
	who := box.Settings.Identity
	c.Section("committer").SetOption("name", who.Name).SetOption("email", who.Email)
	c.Section("commit").SetOption("gpgSign", "true")
	c.Section("tag").SetOption("gpgSign", "true")
	c.Section("gpg").SetOption("format", "openpgp").SetOption("program", record.GuestBin+"/"+guest.Signer)
	text, err := git.EncodeConfig(c)
	if err != nil {
		return err
	}
	if err := WriteEtc(box, map[string][]byte{signingConfig: text}); err != nil {
		return err
	}
	return LinkPrograms(box, guest.Signer)
}
