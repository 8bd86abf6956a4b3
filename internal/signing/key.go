// Package signing signs a sandbox's commits and tags on the host, with the key and the program that the user's own git
// would use. It never reads a private key, and signs nothing from a sandbox that it hasn't checked. It is not an API.
package signing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"foundry/internal/fault"
	"foundry/state"
)

// Format is a value of git's gpg.format.
type Format string

// The formats.
const (
	OpenPGP Format = "openpgp"
	X509    Format = "x509"
	SSH     Format = "ssh"
)

// Key says how the user signs. It holds no secret, and is stored.
type Key struct {
	Format  Format `json:"format"`
	Program string `json:"program"`
	// ID is a key's id or owner. For ssh it is an absolute path, or a public key.
	ID string `json:"id"`
}

// FindKey reads git's settings, by their keys, as git does. dir is where the user's git would run.
func FindKey(ctx context.Context, settings map[string]string, committer, dir string) (key Key, err error) {
	key.Format, key.ID = Format(cmp.Or(settings["gpg.format"], string(OpenPGP))), settings["user.signingkey"]
	switch key.Format {
	case OpenPGP:
		key.Program = cmp.Or(settings["gpg.openpgp.program"], settings["gpg.program"], "gpg")
		key.ID = cmp.Or(key.ID, committer)
	case X509:
		key.Program, key.ID = cmp.Or(settings["gpg.x509.program"], "gpgsm"), cmp.Or(key.ID, committer)
	case SSH:
		key.Program = cmp.Or(settings["gpg.ssh.program"], "ssh-keygen")
		key.ID, err = findSSHKey(ctx, key.ID, settings["gpg.ssh.defaultkeycommand"], dir)
	default:
		err = fmt.Errorf("gpg.format is %q, which is none of openpgp, x509 and ssh", key.Format)
	}
	if err == nil && strings.Contains(key.Program, "/") {
		key.Program, err = absolute(key.Program, dir)
	}
	return key, unusable(err)
}

// Try makes one signature, of a text that means nothing to git, and discards it.
func (k Key) Try(ctx context.Context) error {
	_, err := k.sign(ctx, []byte("foundry checks that this key can sign.\n"))
	return unusable(err)
}

func unusable(err error) error {
	return fault.OnlyIf(err != nil, fault.New(fault.Credential, "git.sign is on, but your key can't be used: %w", err).
		Hint("set git's user.signingkey and gpg.format, and unlock the key in your ssh or GPG agent; "+
			"or run `foundry config set git.sign false`"))
}

func findSSHKey(ctx context.Context, id, command, dir string) (string, error) {
	if id == "" && command != "" {
		words, err := shell.Fields(command, nil)
		if err != nil || len(words) == 0 {
			return "", errors.New("gpg.ssh.defaultKeyCommand is not a command")
		}
		keys, err := run(ctx, nil, words[0], words[1:]...)
		if id, _, _ = strings.Cut(string(keys), "\n"); err != nil || !isPublicKey(id) {
			return "", cmp.Or(err, errors.New("gpg.ssh.defaultKeyCommand printed no key"))
		}
	}
	switch {
	case id == "":
		return "", errors.New("gpg.format is ssh, and user.signingkey is not set")
	case isPublicKey(id):
		return strings.TrimPrefix(id, "key::"), nil
	}
	return absolute(id, dir)
}

func isPublicKey(id string) bool {
	return strings.HasPrefix(id, "key::") || strings.HasPrefix(id, "ssh-")
}

func absolute(path, dir string) (_ string, err error) {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome || dir == "" {
		path = rest
		dir, err = state.UserHome(os.Getenv)
	}
	if filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Join(dir, path), err
}
