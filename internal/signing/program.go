package signing

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"foundry/internal/hostprogram"
	"foundry/internal/safefs"
)

const (
	// timeout leaves a person time to touch a security key, or to answer their agent's dialog.
	timeout          = 30 * time.Second
	largestSignature = 64 << 10
)

// sign calls the program with git's own arguments, since its stand-ins, such as 1Password's, know no others.
func (k Key) sign(ctx context.Context, payload []byte) (signature []byte, err error) {
	if k.Format == SSH {
		signature, err = k.signWithSSH(ctx, payload)
	} else {
		signature, err = run(ctx, bytes.NewReader(payload), k.Program, "--status-fd=2", "-bsau", k.ID)
	}
	if err == nil && !bytes.HasPrefix(signature, []byte("-----BEGIN ")) {
		return nil, fmt.Errorf("%s made no signature", k.Program)
	}
	return signature, err
}

func (k Key) signWithSSH(ctx context.Context, payload []byte) (signature []byte, err error) {
	temp, err := safefs.TempDir("foundry-sign-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, safefs.RemoveAll(temp)) }()
	dir, key := safefs.Dir(temp), []string{"-f", k.ID}
	if err = dir.WriteFile("object", payload, 0o600); err == nil && !filepath.IsAbs(k.ID) {
		key, err = []string{"-f", filepath.Join(temp, "key"), "-U"}, dir.WriteFile("key", []byte(k.ID), 0o600)
	}
	if err != nil {
		return nil, err
	}
	args := slices.Concat([]string{"-Y", "sign", "-n", "git"}, key, []string{filepath.Join(temp, "object")})
	if _, err := run(ctx, nil, k.Program, args...); err != nil {
		return nil, err
	}
	return dir.ReadFile("object.sig", largestSignature)
}

// run starts a program that has no terminal to ask on, and returns its output.
func run(ctx context.Context, stdin io.Reader, program string, args ...string) ([]byte, error) {
	late := fmt.Errorf("%s gave no answer within %s, and may be waiting for a passphrase", program, timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, late)
	defer cancel()
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "GPG_TTY=") })
	output, err := hostprogram.Run(ctx, append(env, "SSH_ASKPASS_REQUIRE=never"), stdin, program, args...)
	switch {
	case err == nil:
		return output.Stdout[:min(len(output.Stdout), largestSignature)], nil
	case ctx.Err() != nil:
		return nil, err
	case len(output.Stderr) == 0:
		return nil, fmt.Errorf("%s: %w", program, err)
	}
	lines := slices.DeleteFunc(strings.Split(string(output.Stderr), "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.HasPrefix(line, "[GNUPG:]")
	})
	return nil, fmt.Errorf("%s failed: %s", program, strings.Join(strings.Fields(strings.Join(lines, "; ")), " "))
}
