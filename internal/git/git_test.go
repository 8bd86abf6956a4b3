package git_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"foundry/internal/git"
	"foundry/worktree/worktreetest"
)

// asGit makes the command "script" run a shell script, as a child of git.
func asGit(g git.Repo, script string) git.Repo { return g.WithConfig("alias.script=!" + script) }

func TestGitOutputIsCapped(t *testing.T) {
	flood := asGit(git.Repo{}, "head -c "+strconv.Itoa(git.LargestGitOutput+1)+" /dev/zero")
	_, err := flood.Output(t.Context(), "script")
	worktreetest.WantFailure(t, err, "more than the limit of 128 MiB")
	_, err = git.Transfer{}.Once(t.Context(), flood, "script")
	worktreetest.WantFailure(t, err, "more than the limit of 128 MiB")

	err = asGit(git.Repo{}, "yes | head -c 1000000 >&2; echo the cause >&2; exit 3").Run(t.Context(), "script")
	worktreetest.WantFailure(t, err, "the cause")
	if failure, _ := errors.AsType[*git.Error](err); len(failure.Stderr) > git.LargestGitStderr {
		t.Errorf("%d bytes of stderr are kept", len(failure.Stderr))
	}
}

func TestOnlyItsContextEndsGit(t *testing.T) {
	for _, terminal := range []bool{false, true} {
		ctx, cancel := context.WithCancelCause(t.Context())
		stopped, group := errors.New("stopped"), 0
		started := git.Listener(func(chunk []byte) {
			pid, err := strconv.Atoi(strings.TrimSpace(string(chunk)))
			if err == nil {
				group, err = syscall.Getpgid(pid)
			}
			cancel(errors.Join(stopped, err))
		})
		err := asGit(git.Repo{Terminal: terminal}, "echo $$; exec sleep 1000").Pipe(ctx, nil, started, "script")
		if !errors.Is(err, stopped) || group == 0 || (group == syscall.Getpgrp()) != terminal {
			t.Errorf("with terminal=%t git ended with %v in group %d; ours is %d",
				terminal, err, group, syscall.Getpgrp())
		}
	}
}

func TestConfiguredHooksAreTurnedOff(t *testing.T) {
	dir := worktreetest.UserFolder(t)
	worktreetest.ShellIn(t, dir, `git init -q; git config --global hook.Lint.event pre-commit
		git config 'hook.a=b.c.event' post-merge; git config 'hook.a=b.c.enabled' true`)
	const look = `git config hook.Lint.enabled; git config hook.a=b.c.enabled`
	for g, want := range map[*git.Repo]string{{Checkout: dir, AsUser: true}: "false\nfalse", {Checkout: dir}: "false"} {
		if got, err := asGit(*g, look).Output(t.Context(), "script"); err != nil || got != want {
			t.Errorf("as the user (%t), the hooks are enabled: %q, %v; want %q", g.AsUser, got, err, want)
		}
	}
}
