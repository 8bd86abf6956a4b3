package sshserver

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"

	"golang.org/x/crypto/ssh"

	"foundry/internal/safefs"
	"foundry/state"
)

const (
	keyFolder      = "ssh"
	keyFile        = "host_key"
	knownHostsFile = "known_hosts"
	largestKeyFile = 4 << 10
)

// HostKey returns the key of all the home's sandboxes, and sees to it that the home's own known_hosts has that key.
// ssh reads that file only once the server has greeted, so a key that is missing or damaged is simply made anew.
func HostKey(ctx context.Context, home state.Home) (key ssh.Signer, err error) {
	dir := safefs.Dir(home.Path(keyFolder))
	err = state.WithLock(ctx, home.Lock("ssh", "key"), nil, func() error {
		text, err := dir.ReadFile(keyFile, largestKeyFile)
		if err := safefs.IgnoreMissing(err); err != nil {
			return err
		}
		if key, err = ssh.ParsePrivateKey(text); err != nil {
			if key, err = newKey(home); err != nil {
				return err
			}
		}
		line := append([]byte("* "), ssh.MarshalAuthorizedKey(key.PublicKey())...)
		if known, err := dir.ReadFile(knownHostsFile, largestKeyFile); err == nil && bytes.Equal(known, line) {
			return nil
		}
		return state.WriteFile(home.Path(keyFolder, knownHostsFile), line, 0o600)
	})
	return key, err
}

func newKey(home state.Home) (ssh.Signer, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "foundry")
	if err = errors.Join(err, safefs.Dir(home.Path(keyFolder)).Make(0o700)); err != nil {
		return nil, err
	}
	if err := state.WriteFile(home.Path(keyFolder, keyFile), pem.EncodeToMemory(block), 0o600); err != nil {
		return nil, err
	}
	return ssh.NewSignerFromKey(private)
}
