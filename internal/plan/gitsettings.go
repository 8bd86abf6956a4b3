package plan

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"foundry/credentials"
	"foundry/internal/config"
	"foundry/internal/files"
	"foundry/internal/parse"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

const gitAttributes = ".config/git/attributes"

// userGit is what a sandbox's home gets of the user's git.
type userGit struct {
	settings   worktree.UserSettings
	attributes []byte
}

// chooseGitSettings picks what comes along, and names what would have but can't.
func chooseGitSettings(box *record.Sandbox, all worktree.UserSettings, known credentials.Secrets) (own userGit) {
	harmless, skipped := files.HarmlessSettings(all, known)
	own.settings = harmless
	if content, err := userAttributes(box, all, known); err == nil {
		own.attributes = content
	} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, safefs.ErrUnsafe) {
		skipped = append(skipped, "core.attributesFile ("+err.Error()+")")
	}
	if len(skipped) > 0 {
		box.Host.Report.Note("skipped, of your git settings: %s", strings.Join(skipped, ", "))
	}
	return own
}

// userAttributes reads the attributes that the user's git applies in every repository.
func userAttributes(box *record.Sandbox, settings worktree.UserSettings, known credentials.Secrets) ([]byte, error) {
	home, err := state.UserHome(box.Host.Getenv)
	if err != nil {
		return nil, err
	}
	folder := cmp.Or(box.Host.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	path := cmp.Or(settings["core.attributesfile"], filepath.Join(folder, "git", "attributes"))
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		path = filepath.Join(home, rest)
	}
	if !filepath.IsAbs(path) {
		return nil, errors.New("it is not an absolute path")
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return nil, err
	}
	content, err := safefs.ReadFile(path, parse.MaxBytes)
	if err != nil {
		return nil, err
	}
	if known.InText(string(content)) {
		return nil, errors.New("it seems to hold a secret")
	}
	return content, Request{}.pathCheck(box, config.Config{})(path)
}
