package git

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func wantFailure(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %.300v, want an error with %q", err, words)
	}
}

// withScript makes the command "script" run a shell script, as a child of git.
func withScript(g Repo, script string) Repo { return g.WithConfig("alias.script=!" + script) }

func TestGitOutputIsCapped(t *testing.T) {
	flood := withScript(Repo{}, "head -c "+strconv.Itoa(LargestOutput+1)+" /dev/zero")
	_, err := flood.Output(t.Context(), "script")
	wantFailure(t, err, "more than the limit of 128 MiB")
	_, err = Transfer{}.Run(t.Context(), flood, 1, "script")
	wantFailure(t, err, "more than the limit of 128 MiB")

	err = withScript(Repo{}, "yes | head -c 1000000 >&2; echo the cause >&2; exit 3").Run(t.Context(), "script")
	wantFailure(t, err, "the cause")
	if failure, _ := errors.AsType[*hostError](err); len(failure.stderr) > largestStderr {
		t.Errorf("%d bytes of stderr are kept", len(failure.stderr))
	}
}

func TestOnlyItsContextEndsGit(t *testing.T) {
	for _, terminal := range []bool{false, true} {
		ctx, cancel := context.WithCancelCause(t.Context())
		stopped, group := errors.New("stopped"), 0
		started := writerFunc(func(chunk []byte) {
			pid, err := strconv.Atoi(strings.TrimSpace(string(chunk)))
			if err == nil {
				group, err = syscall.Getpgid(pid)
			}
			cancel(errors.Join(stopped, err))
		})
		err := withScript(Repo{Terminal: terminal}, "echo $$; exec sleep 1000").Pipe(ctx, nil, started, "script")
		if !errors.Is(err, stopped) || group == 0 || (group == syscall.Getpgrp()) != terminal {
			t.Errorf("with terminal=%t git ended with %v in group %d; ours is %d",
				terminal, err, group, syscall.Getpgrp())
		}
	}
}

func TestConfiguredHooksAreTurnedOff(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(dir, ".gitconfig"))
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	setUp := exec.Command("sh", "-ec", `git init -q; git config --global hook.Lint.event pre-commit
		git config 'hook.a=b.c.event' post-merge; git config 'hook.a=b.c.enabled' true`)
	setUp.Dir = dir
	if out, err := setUp.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	const look = `git config hook.Lint.enabled; git config hook.a=b.c.enabled`
	for g, want := range map[*Repo]string{{Checkout: dir, AsUser: true}: "false\nfalse", {Checkout: dir}: "false"} {
		if got, err := withScript(*g, look).Output(t.Context(), "script"); err != nil || got != want {
			t.Errorf("as the user (%t), the hooks are enabled: %q, %v; want %q", g.AsUser, got, err, want)
		}
	}
}

func TestExplainLeavesOutLogins(t *testing.T) {
	const said = "helper: password=secret\nfatal: could not read Password for 'https://secret@forge.test'\n"
	got := Explain(&hostError{verb: "fetch", stderr: said})
	if want := "git fetch: could not read Password for 'https://forge.test'"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// guestFunc is a guest with no files.
type guestFunc func(context.Context, GuestCommand) (int, error)

func (f guestFunc) Git(ctx context.Context, cmd GuestCommand) (int, error) { return f(ctx, cmd) }

func (guestFunc) TempDir(context.Context, string) (string, error) { return "", errors.ErrUnsupported }

func TestGitInASandboxHasADeadlineACapAndNoHooks(t *testing.T) {
	printing := func(size int) Repo {
		return Repo{Guest: guestFunc(func(ctx context.Context, cmd GuestCommand) (int, error) {
			if _, limited := ctx.Deadline(); !limited || !slices.Contains(cmd.Args, "core.hooksPath=/dev/null") {
				t.Errorf("git %q has a deadline: %t", cmd.Args, limited)
			}
			_, err := cmd.Stdout.Write(make([]byte, size))
			return 0, err
		})}
	}
	if out, err := printing(largestGuestOutput).Output(t.Context(), "status"); len(out) != largestGuestOutput {
		t.Errorf("got %d bytes: %v", len(out), err)
	}
	_, err := printing(largestGuestOutput+1).Output(t.Context(), "status")
	wantFailure(t, err, "more than the limit of 1 MiB")
}

func TestAFailureOfASandboxsGitIsToldFromOneToReachIt(t *testing.T) {
	failing := guestFunc(func(_ context.Context, cmd GuestCommand) (int, error) {
		_, err := io.WriteString(cmd.Stderr, "fatal: broken\n")
		return 128, err
	})
	err := Repo{Guest: failing}.Run(t.Context(), "status")
	if wantFailure(t, err, "exit code 128 in the sandbox: fatal: broken"); !Failed(err) || ExitCode(err) != 128 {
		t.Errorf("%v doesn't count as git's failure", err)
	}
	gone := guestFunc(func(context.Context, GuestCommand) (int, error) { return 0, io.ErrClosedPipe })
	if err := (Repo{Guest: gone}).Run(t.Context(), "status"); Failed(err) || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a lost connection gave %v", err)
	}
}
