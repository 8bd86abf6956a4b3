// Package git is foundry's git: repository spellings, mirrors, the host's
// worktree and the sandbox's private git directory, the sync between the two,
// and snapshots. It is not an API.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"foundry/internal/fault"
	"foundry/internal/hostprogram"
)

// Repo describes how to call the git binary. Its zero value reads none of the
// user's config, so that no filter, hook or signing setting can interfere.
type Repo struct {
	Dir      string // the git directory; always explicit for foundry's own repositories
	WorkTree string
	Checkout string // instead of dir: a checkout of the user's own, found as git finds it
	AsUser   bool   // read the user's config, as transfers must
	// Terminal lets git ask for a password. Ctrl-C then reaches it, whatever its context says.
	Terminal  bool
	config    []string
	configEnv []string // KEY=VARIABLE
	Env       []string
}

func (g Repo) WithConfig(settings ...string) Repo {
	g.config = slices.Concat(g.config, settings)
	return g
}

func (g Repo) WithEnv(variables ...string) Repo {
	g.Env = slices.Concat(g.Env, variables)
	return g
}

// WithSetting is WithConfig for a key that foundry didn't choose. With -c, git
// would end the key at the first "=" in it.
func (g Repo) WithSetting(key, value string) Repo {
	variable := "FOUNDRY_GIT_SETTING_" + strconv.Itoa(len(g.configEnv))
	g.configEnv = slices.Concat(g.configEnv, []string{key + "=" + variable})
	return g.WithEnv(variable + "=" + value)
}

// execute is the one way in which git is started. The caller gives ctx a deadline.
func (g Repo) execute(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer, args ...string) error {
	g, err := g.withoutHooks(ctx, args[0])
	if err != nil {
		return err
	}
	limited := g.limitsMemory(args[0])
	if limited {
		g = g.withLessMemory()
	}
	var said tail
	cmd := g.command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, io.MultiWriter(&said, stderr)
	if err = cmd.Start(); err == nil {
		var unlimited error
		if limited {
			unlimited = limitMemory(cmd.Process.Pid, MostGitMemory)
		}
		if err = cmd.Wait(); unlimited != nil {
			return fmt.Errorf("limit the memory of git %s: %w", args[0], unlimited)
		}
	}
	err = gitFailure(ctx, args[0], err, string(said))
	if limited && GitSaid(err, "out of memory", "over limit") {
		return fault.New(fault.Git, "git needs more than its limit of %d GiB of memory: %w", MostGitMemory>>30, err)
	}
	return err
}

func (g Repo) command(ctx context.Context, args ...string) *exec.Cmd {
	settings := []string{
		"core.hooksPath=" + os.DevNull, "core.fsmonitor=false", "gc.auto=0", "maintenance.auto=false", "submodule.recurse=false",
	}
	env := slices.DeleteFunc(os.Environ(), g.drops)
	env = append(env, "LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_DEFAULT_REF_FORMAT=files")
	if !g.AsUser {
		settings = append(settings, "core.attributesFile="+os.DevNull, "user.name=foundry", "user.email=foundry@localhost")
		env = append(env, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")
	}
	var options []string
	for _, setting := range slices.Concat(settings, g.config) {
		options = append(options, "-c", setting)
	}
	for _, setting := range g.configEnv {
		options = append(options, "--config-env="+setting)
	}
	if g.Dir != "" {
		options = append(options, "--git-dir="+g.Dir)
	}
	if g.WorkTree != "" {
		options = append(options, "--work-tree="+g.WorkTree)
	}
	slog.Debug("git", "args", args, "in", g.Dir+g.Checkout)
	cmd := hostprogram.Command(ctx, slices.Concat(env, g.Env), "git", append(options, args...)...)
	// The caller may stand in a folder that a sandbox writes, or one that is gone.
	cmd.Dir = cmp.Or(g.Checkout, g.WorkTree, "/")
	cmd.SysProcAttr = endWithParent()
	// On SIGTERM git removes its lock files.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second
	if !g.Terminal {
		// A session of its own has no /dev/tty for ssh to ask on, and gets no Ctrl-C: ctx alone ends it.
		cmd.Env = append(cmd.Env, "GIT_TERMINAL_PROMPT=0")
		cmd.SysProcAttr.Setsid = true
		cmd.Cancel = func() error {
			if err := syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM); !errors.Is(err, syscall.ESRCH) {
				return err
			}
			return os.ErrProcessDone
		}
	}
	return cmd
}

// drops reports whether an inherited variable would point git elsewhere, as
// those do that git sets for its hooks and aliases.
func (g Repo) drops(entry string) bool {
	name, _, _ := strings.Cut(entry, "=")
	switch name {
	case "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
		"GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_PREFIX", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_QUARANTINE_PATH",
		"GIT_CONFIG", "GIT_DEFAULT_HASH", "GIT_INDEX_VERSION", "GIT_TEMPLATE_DIR", "GIT_ATTR_SOURCE",
		"GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS":
		return true
	}
	return !g.AsUser && strings.HasPrefix(name, "GIT_CONFIG_")
}

// Output runs git and returns what it printed, less the last newline.
func (g Repo) Output(ctx context.Context, args ...string) (string, error) {
	return g.Ask(ctx, nil, args...)
}

// Ask is output for a command that reads stdin.
func (g Repo) Ask(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	var stdout strings.Builder
	ctx, capped, release := capOutput(ctx, &stdout, args[0])
	defer release()
	err := g.Pipe(ctx, stdin, capped, args...)
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

func (g Repo) Run(ctx context.Context, args ...string) error { return g.Pipe(ctx, nil, nil, args...) }

// Pipe streams, so a caller that keeps what it gets has to cap it. A ctx with no deadline gets gitTimeout.
func (g Repo) Pipe(ctx context.Context, stdin io.Reader, stdout io.Writer, args ...string) error {
	if _, limited := ctx.Deadline(); !limited {
		var cancel context.CancelFunc
		late := fault.New(fault.Git, "git %s did not finish within %s", args[0], gitTimeout)
		ctx, cancel = context.WithTimeoutCause(ctx, gitTimeout, late)
		defer cancel()
	}
	return g.execute(ctx, stdin, stdout, io.Discard, args...)
}

// Holds runs a git command that answers by its exit code.
func (g Repo) Holds(ctx context.Context, args ...string) (bool, error) {
	err := g.Run(ctx, args...)
	if ExitedWith(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// Commit resolves a revision to a commit's id, or to "" if there is none.
func (g Repo) Commit(ctx context.Context, revision string) (string, error) {
	id, err := g.Output(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", revision+"^{commit}")
	if ExitedWith(err, 1) {
		return "", nil
	}
	return id, err
}

// Error is a git command that ran and failed.
type Error struct {
	Verb   string
	Stderr string
	cause  error
}

func (e *Error) Unwrap() error { return e.cause }

func (e *Error) Error() string {
	var lines []string
	// Git's advice on locks is long enough to push out the line that names the file.
	said, _, _ := strings.Cut(e.Stderr, "\nAnother git process seems")
	for line := range strings.FieldsFuncSeq(said, func(c rune) bool { return c == '\n' || c == '\r' }) {
		line = strings.TrimSpace(strings.TrimPrefix(line, "fatal: "))
		if line != "" && !strings.Contains(line, "% (") && !strings.HasPrefix(line, "hint:") {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		lines = []string{e.cause.Error()}
	}
	return "git " + e.Verb + ": " + strings.Join(lines[max(0, len(lines)-5):], "; ")
}

func gitFailure(ctx context.Context, verb string, err error, stderr string) error {
	switch {
	// A helper that git started, such as an ssh master, may keep the pipes open.
	case err == nil, errors.Is(err, exec.ErrWaitDelay) && ctx.Err() == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return fault.New(fault.Git, "git is not installed, or not on the PATH").Hint("install git %s or later", MinimumVersion)
	}
	return fault.New(fault.Git, "%w", &Error{verb, stderr, err})
}

func ExitedWith(err error, code int) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == code
}

// MinimumVersion is the first git that can be told to leave the user's config unread.
const MinimumVersion = "2.32"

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

// Explain words a failure of the user's git for a sandbox to read. It leaves out
// the logins in URLs, and whatever a credential helper or a trace has printed.
func Explain(err error) string {
	text := err.Error()
	if failure, ok := errors.AsType[*Error](err); ok {
		own := regexp.MustCompile(`(?im)^(?:(?:fatal|error|remote|ssh|batch response|error downloading object): |host key verification failed|\S+: permission denied \().*`)
		lines := own.FindAllString(strings.ReplaceAll(failure.Stderr, "\r", "\n"), -1)
		text = (&Error{failure.Verb, strings.Join(lines, "\n"), failure.cause}).Error()
	}
	return regexp.MustCompile(`://[^/\s]*@`).ReplaceAllString(text, "://")
}
