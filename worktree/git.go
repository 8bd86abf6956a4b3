// Package worktree is foundry's git: repository spellings, mirrors, the host's
// worktree and the sandbox's private git directory, the sync between the two,
// and snapshots. It is not an API.
package worktree

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"foundry/internal/fault"
)

// git describes how to call the git binary. Its zero value reads none of the
// user's config, so that no filter, hook or signing setting can interfere.
type git struct {
	dir      string // the git directory; always explicit for foundry's own repositories
	workTree string
	checkout string // instead of dir: a checkout of the user's own, found as git finds it
	asUser   bool   // read the user's config, as transfers must
	config   []string
	env      []string
}

func (g git) withConfig(settings ...string) git {
	g.config = slices.Concat(g.config, settings)
	return g
}

func (g git) withEnv(variables ...string) git {
	g.env = slices.Concat(g.env, variables)
	return g
}

func (g git) command(ctx context.Context, args ...string) *exec.Cmd {
	settings := []string{
		"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false", "submodule.recurse=false",
	}
	env := slices.DeleteFunc(os.Environ(), g.drops)
	env = append(env, "LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_DEFAULT_REF_FORMAT=files")
	if !g.asUser {
		settings = append(settings, "core.attributesFile="+os.DevNull, "user.name=foundry", "user.email=foundry@localhost")
		env = append(env, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")
	}
	var options []string
	for _, setting := range slices.Concat(settings, g.config) {
		options = append(options, "-c", setting)
	}
	if g.dir != "" {
		options = append(options, "--git-dir="+g.dir)
	}
	if g.workTree != "" {
		options = append(options, "--work-tree="+g.workTree)
	}
	slog.Debug("git", "args", args, "in", g.dir+g.checkout)
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	cmd.Env = slices.Concat(env, g.env)
	// The caller may stand in a folder that a sandbox writes, or one that is gone.
	cmd.Dir = "/"
	if g.checkout != "" || g.workTree != "" {
		cmd.Dir = g.checkout + g.workTree
	}
	cmd.SysProcAttr = endWithParent()
	// On SIGTERM git removes its lock files.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second
	return cmd
}

// drops reports whether an inherited variable would point git elsewhere, as
// those do that git sets for its hooks and aliases.
func (g git) drops(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	switch name {
	case "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
		"GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_PREFIX", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_QUARANTINE_PATH",
		"GIT_CONFIG", "GIT_DEFAULT_HASH", "GIT_INDEX_VERSION", "GIT_TEMPLATE_DIR", "GIT_ATTR_SOURCE",
		"GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS":
		return true
	}
	return !g.asUser && strings.HasPrefix(name, "GIT_CONFIG_")
}

// output runs git and returns what it printed, less the last newline.
func (g git) output(ctx context.Context, args ...string) (string, error) {
	var stdout strings.Builder
	err := g.pipe(ctx, nil, &stdout, args...)
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

func (g git) run(ctx context.Context, args ...string) error { return g.pipe(ctx, nil, nil, args...) }

func (g git) pipe(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	var stderr bytes.Buffer
	cmd := g.command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &stderr
	return gitFailure(ctx, args[0], cmd.Run(), stderr.String())
}

// holds runs a git command that answers by its exit code.
func (g git) holds(ctx context.Context, args ...string) (bool, error) {
	err := g.run(ctx, args...)
	if exitedWith(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// commit resolves a revision to a commit's id, or to "" if there is none.
func (g git) commit(ctx context.Context, revision string) (string, error) {
	id, err := g.output(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}")
	if exitedWith(err, 1) {
		return "", nil
	}
	return id, err
}

// gitError is a git command that ran and failed.
type gitError struct {
	verb   string
	stderr string
	cause  error
}

func (e *gitError) Unwrap() error { return e.cause }

func (e *gitError) Error() string {
	var lines []string
	for line := range strings.FieldsFuncSeq(e.stderr, func(c rune) bool { return c == '\n' || c == '\r' }) {
		line = strings.TrimSpace(strings.TrimPrefix(line, "fatal: "))
		if line != "" && !strings.Contains(line, "% (") && !strings.HasPrefix(line, "hint:") {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		lines = []string{e.cause.Error()}
	}
	return "git " + e.verb + ": " + strings.Join(lines[max(0, len(lines)-5):], "; ")
}

func gitFailure(ctx context.Context, verb string, err error, stderr string) error {
	switch {
	// A helper that git started, such as an ssh master, may keep the pipes open.
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return fault.New(fault.Git, "git is not installed, or not on the PATH").Hint("install git %s or later", MinimumGit)
	}
	return fault.New(fault.Git, "%w", &gitError{verb, stderr, err})
}

func exitedWith(err error, code int) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == code
}

// MinimumGit is the first git that can be told to leave the user's config unread.
const MinimumGit = "2.32"

// GitVersion returns the version of the host's git, such as "2.39.5".
func GitVersion(ctx context.Context) (string, error) {
	out, err := git{}.output(ctx, "version")
	version, _, _ := strings.Cut(strings.TrimPrefix(out, "git version "), " ")
	return version, err
}

// fields splits git's NUL-terminated output.
func fields(output string) []string {
	return strings.FieldsFunc(output, func(c rune) bool { return c == 0 })
}
