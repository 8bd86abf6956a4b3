package image

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"foundry/internal/capture"
	"foundry/internal/guest"
)

const (
	profileTimeout = 20 * time.Second
	maxProfile     = 256 << 10
	maxHomeEntries = 2000
)

// A sandbox's home has these folders of its own, so only what lies in them is taken from an image's.
const sharedFolders = `. .local .local/bin .local/share .local/lib .config .cache .cargo .cargo/bin go go/bin
	.m2 .gradle .gem bin`

// These hold the sandbox's own settings, logins, work and package caches.
const notTaken = `.profile .bash_profile .bash_login .bash_logout .bash_history .gitconfig .ssh .gnupg .npm
	.claude .claude.json .codex .gemini .agents .foundry .local/state .local/share/pnpm .local/share/opencode
	.local/share/foundry .config/opencode .config/git .config/gh .cache/go-build .cache/pip .cache/uv .cache/corepack
	.cargo/registry .cargo/git go/pkg .m2/repository .gradle/caches .gradle/wrapper`

// These describe the one shell that was asked.
const shellVariables = "_ HOME HOSTNAME LOGNAME MAIL OLDPWD PS1 PS2 PWD SHELL SHLVL TERM USER"

// Account is a user of an image.
type Account struct{ Name, Home, Shell string }

// Account finds a user by NAME or ID, with or without a group.
func (f Facts) Account(user string) (Account, bool) {
	user, _, _ = strings.Cut(user, ":")
	for line := range strings.Lines(f.Passwd) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) == 7 && (fields[0] == user || fields[2] == user) && path.IsAbs(fields[5]) {
			account := Account{fields[0], path.Clean(fields[5]), fields[6]}
			if slices.Contains([]string{".", "nologin", "false"}, path.Base(account.Shell)) {
				account.Shell = f.Shell
			}
			return account, true
		}
	}
	return Account{}, false
}

// Profile is what an image has set up for one of its users.
type Profile struct {
	Version int `json:"version"`
	// Closed says that the home is there, and can't be read.
	Closed bool `json:"closed,omitempty"`
	// Entries are the files and folders of the home that a sandbox may use, by their paths in it.
	Entries []string `json:"entries"`
	// Env has the variables that the user's shell sets.
	Env map[string]string `json:"env"`
}

// ProbeProfile asks the guest in a bare container of an image. mode is a devcontainer's
// userEnvProbe. If the shell fails, the profile that comes with the error still has its Entries.
func ProbeProfile(ctx context.Context, client *guest.Client, account Account, mode string) (Profile, error) {
	profile := Profile{Env: map[string]string{}}
	ask := func(ctx context.Context, args ...string) ([]byte, error) {
		output := &capture.Head{Limit: maxProfile}
		env := []string{"HOME=" + account.Home, "USER=" + account.Name}
		_, err := client.Run(ctx, guest.Command{Args: args, Env: env, Dir: "/", Stdout: output})
		return output.Bytes(), err
	}
	shared, skipped := strings.Fields(sharedFolders), strings.Fields(notTaken)
	for folders := []string{"."}; len(folders) > 0 && account.Home != "/"; folders = folders[1:] {
		listing, err := ask(ctx, "ls", "-a", path.Join(account.Home, folders[0])+"/")
		if err != nil {
			return profile, err
		}
		if len(listing) == 0 && folders[0] == "." {
			listing, err = ask(ctx, "ls", "-d", account.Home)
			profile.Closed, listing = len(listing) > 0, nil
		}
		for name := range strings.SplitSeq(string(listing), "\n") {
			switch entry := path.Join(folders[0], name); {
			case strings.Trim(name, ".") == "", strings.ContainsAny(name, "/\x00"), len(name) > 255:
			case slices.Contains(skipped, entry), slices.Contains(folders, entry):
			case slices.Contains(shared, entry):
				folders = append(folders, entry)
			case len(profile.Entries) < maxHomeEntries:
				profile.Entries = append(profile.Entries, entry)
			}
		}
		if err != nil {
			return profile, err
		}
	}
	if mode == "none" {
		return profile, nil
	}
	flags := cmp.Or(map[string]string{"loginShell": "-lc", "interactiveShell": "-ic"}[mode], "-lic")
	ctx, cancel := context.WithTimeoutCause(ctx, profileTimeout, fmt.Errorf("no answer within %s", profileTimeout))
	defer cancel()
	// A profile may print anything before and after.
	mark := rand.Text()
	before, err := ask(ctx, "cat", "/proc/self/environ")
	output, shellErr := ask(ctx, account.Shell, flags, "echo "+mark+"; cat /proc/self/environ; echo "+mark)
	parts := bytes.Split(output, []byte(mark+"\n"))
	if len(parts) != 3 {
		return profile, cmp.Or(err, shellErr, errors.New("the shell ended early"))
	}
	given := strings.Split(string(before), "\x00")
	for pair := range strings.SplitSeq(string(parts[1]), "\x00") {
		name, value, ok := strings.Cut(pair, "=")
		if ok && !slices.Contains(given, pair) && !slices.Contains(strings.Fields(shellVariables), name) {
			profile.Env[name] = value
		}
	}
	return profile, err
}

// AddedPath returns the folders that the profile adds to the image's PATH, before and after an entry $PATH. It
// returns "" if there are none. A folder is never taken away, though many an /etc/profile starts the PATH afresh.
func (p Profile) AddedPath(imagePath string) string {
	known := strings.Split(imagePath, ":")
	var dirs []string
	for dir := range strings.SplitSeq(p.Env["PATH"], ":") {
		if slices.Contains(known, dir) {
			dir = "$PATH"
		}
		if (dir == "$PATH" || path.IsAbs(dir)) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	if !slices.Contains(dirs, "$PATH") {
		dirs = append(dirs, "$PATH")
	}
	if len(dirs) == 1 {
		return ""
	}
	return strings.Join(dirs, ":")
}
