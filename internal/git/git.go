// Package git runs the git program, on the host or in a sandbox, and reads git's refs, trees and config files. Every
// call has a deadline and a cap on its output, and runs no hook. The package knows nothing of mirrors or sandboxes'
// records, and no other package may start git. It is not an API.
package git

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// MinimumVersion is the first git that can be told not to read the user's config.
const MinimumVersion = "2.32"

// Repo says in which repository git runs, and how. Its zero value reads none of the user's config, so that no filter
// or signing setting can interfere.
type Repo struct {
	Dir      string // the git directory; always explicit for foundry's own repositories
	WorkTree string
	Checkout string // in place of Dir: a folder from which git finds the repository itself
	AsUser   bool   // read the user's config, as transfers must
	// Terminal lets git ask for a password. Ctrl-C then reaches it, whatever its context says.
	Terminal bool
	// Guest, if set, runs git in a sandbox. The paths above are then the sandbox's.
	Guest Guest
	// MaxFileSize bounds each file that git writes in a sandbox. Zero is no limit.
	MaxFileSize uint64
	// Patient gives git in a sandbox as long as on the host, for work that grows with the repository.
	Patient bool

	options []string // those that go before the verb
	env     []string
}

// WithConfig adds settings of the form KEY=VALUE.
func (g Repo) WithConfig(settings ...string) Repo {
	g.options = slices.Clip(g.options)
	for _, setting := range settings {
		g.options = append(g.options, "-c", setting)
	}
	return g
}

// WithSetting is WithConfig for a key that foundry didn't choose. With -c, git would end the key at its first "=".
func (g Repo) WithSetting(key, value string) Repo {
	variable := "FOUNDRY_GIT_SETTING_" + strconv.Itoa(len(g.options))
	g.options = slices.Concat(g.options, []string{"--config-env=" + key + "=" + variable})
	return g.WithEnv(variable + "=" + value)
}

// WithEnv adds variables of the form NAME=VALUE.
func (g Repo) WithEnv(variables ...string) Repo {
	g.env = slices.Concat(g.env, variables)
	return g
}

// WithIndex has git use another index file.
func (g Repo) WithIndex(file string) Repo { return g.WithEnv("GIT_INDEX_FILE=" + file) }

// WithObjects has git use another object folder.
func (g Repo) WithObjects(dir string) Repo { return g.WithEnv("GIT_OBJECT_DIRECTORY=" + dir) }

// Pipe runs git between two streams, each of which may be nil. A caller that keeps the output has to cap it.
func (g Repo) Pipe(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	if g.Guest != nil {
		return runInGuest(ctx, g, stdin, stdout, args)
	}
	if _, hasDeadline := ctx.Deadline(); !hasDeadline {
		var cancel context.CancelFunc
		ctx, cancel = withTimeout(ctx, defaultTimeout, args[0])
		defer cancel()
	}
	return runOnHost(ctx, g, stdin, stdout, io.Discard, args)
}

// Run runs git, and drops its output.
func (g Repo) Run(ctx context.Context, args ...string) error { return g.Pipe(ctx, nil, nil, args...) }

// Read runs git, and hands its output to consume as it comes.
func (g Repo) Read(ctx context.Context, stdin io.Reader, consume func(io.Reader) error, args ...string) error {
	return Connect(func(stdout io.Writer) error { return g.Pipe(ctx, stdin, stdout, args...) }, consume)
}

// Output runs git and returns what it printed, without the last newline.
func (g Repo) Output(ctx context.Context, args ...string) (string, error) {
	return g.OutputWith(ctx, nil, args...)
}

// OutputWith is Output for a command that reads stdin.
func (g Repo) OutputWith(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	limit := LargestOutput
	if g.Guest != nil {
		limit = largestGuestOutput
	}
	var out strings.Builder
	err := capOutput(ctx, &out, limit, args[0], func(ctx context.Context, stdout io.Writer) error {
		return g.Pipe(ctx, stdin, stdout, args...)
	})
	return strings.TrimSuffix(out.String(), "\n"), err
}

// Find is Output for a command that exits with 1 when it finds nothing, which is no error here.
func (g Repo) Find(ctx context.Context, args ...string) (string, error) {
	out, err := g.Output(ctx, args...)
	if ExitCode(err) == 1 {
		return "", nil
	}
	return out, err
}

// Succeeds runs a command that answers yes or no by its exit code.
func (g Repo) Succeeds(ctx context.Context, args ...string) (bool, error) {
	err := g.Run(ctx, args...)
	if ExitCode(err) == 1 {
		return false, nil
	}
	return err == nil, err
}

// Prints reports whether a command has any output, and keeps none of it.
func (g Repo) Prints(ctx context.Context, args ...string) (printed bool, err error) {
	err = g.Pipe(ctx, nil, writerFunc(func(chunk []byte) { printed = printed || len(chunk) > 0 }), args...)
	return printed, err
}

// Count runs `git rev-list` with options that make it print one number.
func (g Repo) Count(ctx context.Context, args ...string) (int, error) {
	out, err := g.Output(ctx, append([]string{"rev-list"}, args...)...)
	if err != nil {
		return 0, err
	}
	count, err := strconv.Atoi(out)
	if err != nil {
		return 0, fmt.Errorf("git rev-list printed %.100q, which is no number", out)
	}
	return count, nil
}

// Commit resolves a revision to a commit's id, or to "" if there is none.
func (g Repo) Commit(ctx context.Context, revision string) (string, error) {
	return g.Find(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}")
}

// IsAncestor reports whether older is newer itself, or in its history.
func (g Repo) IsAncestor(ctx context.Context, older, newer string) (bool, error) {
	return g.Succeeds(ctx, "merge-base", "--is-ancestor", older, newer)
}

// Version returns the version of the host's git, such as "2.39.5".
func Version(ctx context.Context) (string, error) {
	out, err := Repo{}.Output(ctx, "version")
	version, _, _ := strings.Cut(strings.TrimPrefix(out, "git version "), " ")
	return version, err
}

// Fields splits git's NUL-terminated output.
func Fields(output string) []string {
	return strings.FieldsFunc(output, func(c rune) bool { return c == 0 })
}
