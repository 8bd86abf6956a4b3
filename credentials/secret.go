// Package credentials keeps real secrets on the host: where each comes from,
// the placeholder that stands for it in a sandbox, the swap between the two,
// the certificate authority that lets the gateway make it, and the one detector
// of secrets. It stores no real value but a Login, and decides on no request's host.
package credentials

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
	"unicode"

	"foundry/internal/hostprogram"
	"foundry/internal/parse"
)

const redacted = "[redacted]"

// Secret is a real credential. It prints and marshals as "[redacted]".
type Secret struct {
	// A pointer, because fmt prints unexported fields without asking their type.
	value *string
}

// NewSecret wraps a real value.
func NewSecret(value string) Secret { return Secret{&value} }

// Reveal returns the real value.
func (s Secret) Reveal() string {
	if s.value == nil {
		return ""
	}
	return *s.value
}

func (Secret) String() string { return redacted }

// Format redacts under every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, redacted) }

// MarshalText redacts in JSON, YAML and logs.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

const (
	// MaxSecretLength is in bytes.
	MaxSecretLength = 16 << 10
	// A shorter value turns up in ordinary text by chance.
	minSecretLength = 8
	// Long enough for a person to unlock a password manager.
	commandTimeout = 2 * time.Minute
)

// FirstLine returns the key in a file or in a command's output, as `pass` keeps notes on the later lines.
func FirstLine(text []byte) string {
	line, _, _ := strings.Cut(strings.TrimSpace(string(parse.Decode(text))), "\n")
	return strings.TrimSpace(line)
}

func (c Config) read(ctx context.Context, getenv func(string) string) (Secret, error) {
	text, err := c.text(ctx, getenv)
	if err != nil {
		return Secret{}, err
	}
	line := FirstLine([]byte(text))
	switch {
	case line == "":
		return Secret{}, fmt.Errorf("%s has no value", c.From)
	case len(line) > MaxSecretLength || strings.ContainsFunc(line, unicode.IsControl):
		return Secret{}, fmt.Errorf("%s doesn't hold a line of text of at most %d bytes", c.From, MaxSecretLength)
	}
	return NewSecret(line), nil
}

func (c Config) text(ctx context.Context, getenv func(string) string) (string, error) {
	s := c.From
	switch {
	case s.Login != "":
		return s.Login.text(ctx, c.Env)
	case s.File != "":
		file, err := os.Open(s.File)
		if err != nil {
			return "", err
		}
		data, err := io.ReadAll(io.LimitReader(file, 2*MaxSecretLength))
		return string(data), errors.Join(err, file.Close())
	case len(s.Command) > 0:
		return s.run(ctx)
	}
	return getenv(s.Env), nil
}

func (s Source) run(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	cmd := hostprogram.Command(ctx, os.Environ(), s.Command[0], s.Command[1:]...)
	// The current folder may be a worktree, whose files a sandbox wrote.
	cmd.Dir = "/"
	cmd.WaitDelay = time.Second
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		reason, _, _ := bytes.Cut(bytes.TrimSpace(exit.Stderr), []byte("\n"))
		return "", fmt.Errorf("%s failed (%w): %.200q", s, err, reason)
	}
	// An agent that the command left running may hold its output open.
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", err
	}
	return string(output), nil
}

// String describes the source for a message.
func (s Source) String() string {
	switch {
	case s.Secret != "":
		return "the Kubernetes Secret " + s.Secret
	case s.Login != "":
		return "the login for " + s.Login.Name()
	case s.File != "":
		return "the file " + s.File
	case len(s.Command) > 0:
		return "the command " + s.Command[0]
	}
	return "the variable " + s.Env
}

func (s Source) hint() string {
	if s.Env != "" {
		return "export " + s.Env + ", then try again"
	}
	if s.Login != "" {
		return fmt.Sprintf("unlock your keyring, or run `foundry login %s` again; if you have removed that login, "+
			"or stored another kind of key, `foundry rebuild` the sandboxes that had it", s.Login.Name())
	}
	return "make " + s.String() + " give the value, then try again"
}
