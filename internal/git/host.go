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
	"slices"
	"strings"
	"syscall"
	"time"

	"foundry/internal/fault"
	"foundry/internal/hostprogram"
)

// runOnHost is the one way in which git is started on the host. The caller gives ctx a deadline.
func runOnHost(ctx context.Context, g Repo, stdin io.Reader, stdout, stderr io.Writer, args []string) error {
	verb := args[0]
	g, err := withoutHooks(ctx, g, verb)
	if err != nil {
		return err
	}
	// Any call in foundry's own repositories may read what a sandbox sent. The exceptions copy a source's whole
	// history, and need memory in proportion to it.
	limited := !g.AsUser && verb != "fetch" && verb != "repack" && verb != "upload-pack"
	if limited {
		// Each thread has a cache of its own.
		g = g.WithConfig(StreamBigFiles, "pack.threads=4").WithEnv(fmt.Sprint("GIT_ALLOC_LIMIT=", int64(MostMemory)))
	}
	var said tail
	cmd := hostCommand(ctx, g, args)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, io.MultiWriter(&said, stderr)
	if err = start(cmd); err == nil {
		var unlimited error
		if limited {
			unlimited = limitMemory(cmd.Process.Pid, MostMemory)
		}
		if err = cmd.Wait(); unlimited != nil {
			return fmt.Errorf("limit the memory of git %s: %w", verb, unlimited)
		}
	}
	switch {
	// A helper that git started, such as an ssh master, may keep the pipes open.
	case err == nil, errors.Is(err, exec.ErrWaitDelay) && ctx.Err() == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return fault.New(fault.Git, "git is not installed, or not on the PATH").
			Hint("install git %s or later", MinimumVersion)
	}
	err = &hostError{verb, string(said), err}
	if limited && Said(err, "out of memory", "over limit") {
		return fault.New(fault.Git, "git needs more than its limit of %d GiB of memory: %w", MostMemory>>30, err)
	}
	return fault.New(fault.Git, "%w", err)
}

// commandLine returns the arguments and variables that every git of foundry's gets, on the host and in a sandbox.
func commandLine(g Repo, args []string) (argv, env []string) {
	argv = Repo{}.WithConfig("core.hooksPath="+os.DevNull, "core.fsmonitor=false", "gc.auto=0",
		"maintenance.auto=false", "submodule.recurse=false").options
	if g.Dir != "" {
		argv = append(argv, "--git-dir="+g.Dir)
	}
	if g.WorkTree != "" {
		argv = append(argv, "--work-tree="+g.WorkTree)
	}
	return slices.Concat(argv, g.options, args), g.WithEnv("GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1").env
}

func hostCommand(ctx context.Context, g Repo, args []string) *exec.Cmd {
	slog.Debug("git", "args", args, "in", g.Dir+g.Checkout)
	if !g.AsUser {
		g = g.WithConfig("core.attributesFile="+os.DevNull, "user.name=foundry", "user.email=foundry@localhost").
			WithEnv("GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1")
	}
	argv, env := commandLine(g.WithEnv("LC_ALL=C", "GIT_DEFAULT_REF_FORMAT=files"), args)
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(redirecting, name) || !g.AsUser && strings.HasPrefix(name, "GIT_CONFIG_")
	})
	cmd := hostprogram.Command(ctx, append(inherited, env...), "git", argv...)
	// The caller's working directory may be one that a sandbox writes, or one that is gone.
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

// redirecting are the inherited variables that would point git elsewhere. Git sets some for its hooks and aliases.
var redirecting = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
	"GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_PREFIX", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_QUARANTINE_PATH",
	"GIT_CONFIG", "GIT_DEFAULT_HASH", "GIT_INDEX_VERSION", "GIT_TEMPLATE_DIR", "GIT_ATTR_SOURCE",
	"GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
}

// hookless are the commands for which git has no hook, so that they need no look at the config.
var hookless = []string{
	"cat-file", "config", "diff-tree", "for-each-ref", "index-pack", "init", "ls-files", "ls-remote", "ls-tree",
	"merge-base", "pack-objects", "rev-list", "rev-parse", "upload-pack", "version",
}

// withoutHooks turns off the hooks that a config defines, which git runs from 2.54 on whatever core.hooksPath says.
// Foundry's own repositories can have them too: a hook manager that the user runs in a worktree writes to work.git.
func withoutHooks(ctx context.Context, g Repo, verb string) (Repo, error) {
	if slices.Contains(hookless, verb) {
		return g, nil
	}
	hooks, err := g.Settings(ctx, `^hook\..*\.event$`)
	for _, hook := range hooks {
		g = g.WithSetting(strings.TrimSuffix(hook.Key, "event")+"enabled", "false")
	}
	return g, err
}
