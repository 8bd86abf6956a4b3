package worktree

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"foundry/state"
)

// userFolder is an empty folder, and the home of a user whose git knows only their name.
func userFolder(t *testing.T) string {
	dir, err := state.RealPath(t.TempDir())
	noError(t, err)
	settings := "[user]\nname = Test\nemail = test@example.test\n[init]\ndefaultBranch = main\n"
	noError(t, os.WriteFile(filepath.Join(dir, ".gitconfig"), []byte(settings), 0o644))
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(dir, ".gitconfig"))
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	return dir
}

// shellIn runs a script that has to succeed, and returns its output less the last newline.
func shellIn(t fataler, dir, script string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(script, ": ", err, ": ", string(out), stderr.String())
	}
	return strings.TrimSuffix(string(out), "\n")
}

func wantFailure(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %.300v, want an error with %q", err, words)
	}
}

// asGit makes the command "script" run a shell script, as a child of git.
func asGit(g git, script string) git { return g.withConfig("alias.script=!" + script) }

func TestGitOutputIsCapped(t *testing.T) {
	flood := asGit(git{}, "head -c "+strconv.Itoa(largestGitOutput+1)+" /dev/zero")
	_, err := flood.output(t.Context(), "script")
	wantFailure(t, err, "more than the limit of 128 MiB")
	_, err = Transfer{}.once(t.Context(), flood, "script")
	wantFailure(t, err, "more than the limit of 128 MiB")

	err = asGit(git{}, "yes | head -c 1000000 >&2; echo the cause >&2; exit 3").run(t.Context(), "script")
	wantFailure(t, err, "the cause")
	if failure, _ := errors.AsType[*gitError](err); len(failure.stderr) > largestGitStderr {
		t.Errorf("%d bytes of stderr are kept", len(failure.stderr))
	}
}

func TestOnlyItsContextEndsGit(t *testing.T) {
	for _, terminal := range []bool{false, true} {
		ctx, cancel := context.WithCancelCause(t.Context())
		stopped, group := errors.New("stopped"), 0
		started := listener(func(chunk []byte) {
			pid, err := strconv.Atoi(strings.TrimSpace(string(chunk)))
			if err == nil {
				group, err = syscall.Getpgid(pid)
			}
			cancel(errors.Join(stopped, err))
		})
		err := asGit(git{terminal: terminal}, "echo $$; exec sleep 1000").pipe(ctx, nil, started, "script")
		if !errors.Is(err, stopped) || group == 0 || (group == syscall.Getpgrp()) != terminal {
			t.Errorf("with terminal=%t git ended with %v in group %d; ours is %d",
				terminal, err, group, syscall.Getpgrp())
		}
	}
}

func TestConfiguredHooksAreTurnedOff(t *testing.T) {
	dir := userFolder(t)
	shellIn(t, dir, `git init -q; git config --global hook.Lint.event pre-commit
		git config 'hook.a=b.c.event' post-merge; git config 'hook.a=b.c.enabled' true`)
	const look = `git config hook.Lint.enabled; git config hook.a=b.c.enabled`
	for g, want := range map[*git]string{{checkout: dir, asUser: true}: "false\nfalse", {checkout: dir}: "false"} {
		if got, err := asGit(*g, look).output(t.Context(), "script"); err != nil || got != want {
			t.Errorf("as the user (%t), the hooks are enabled: %q, %v; want %q", g.asUser, got, err, want)
		}
	}
}
