package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"foundry/compose"
	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/hostpath"
	"foundry/internal/plan"
	"foundry/internal/proctree"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// Command is a user's command.
type Command struct {
	Args []string
	Env  []string
	// Dir is where it runs, as the sandbox sees it. Empty means Workdir.
	// It is refused if it leads outside the workspace.
	Dir string
	// ReadOnly runs it where it can write only to a /tmp of its own.
	ReadOnly bool
	// Diagnose looks for a memory kill after any failure, and not only after SIGKILL. That takes a second exec.
	Diagnose bool
	// WholeTree makes a cancelled context kill all that the command started, and not
	// only its process group. A session's tmux must outlive the attach that began it.
	WholeTree bool
	compose.Streams
	// Terminal, if set, gives the command a terminal. All output then goes to Stdout.
	Terminal *Terminal
	// Signals are passed on to the command's process group.
	Signals <-chan os.Signal
}

// ExitStatus is how a command ended.
type ExitStatus struct {
	Code int
	// OutOfMemory says that it failed, and that the kernel killed a process for memory meanwhile.
	OutOfMemory bool
}

// Terminal describes the user's terminal.
type Terminal struct {
	Size    Size
	Resizes <-chan Size
}

// Size is a terminal's size in characters.
type Size struct{ Columns, Rows int }

// launcher stands between Docker and the command. Docker can't signal an exec,
// nor tell a command that failed from one that never started, so the launcher
// first prints a line with the verdict, or with the process id and the count of
// memory kills so far, and then becomes the command. Its arguments are the
// folder, the folder that it must lie in, the size and the command. Until that
// line it runs nothing but the shell's own commands, which the agent can't replace.
const launcher = `cd -P -- "$1" 2>/dev/null || { echo "foundry:no-folder" >&2; exit 125; }
case $PWD/ in "$2"/*) shift ;; *) echo "foundry:no-way-out" >&2; exit 126 ;; esac
command -v -- "$4" >/dev/null || { echo "foundry:no-program" >&2; exit 127; }
if [ "$2" != 0 ]; then
	known=
	for dir in /etc/terminfo /lib/terminfo /usr/lib/terminfo /usr/share/terminfo; do
		for file in "$dir"/*/"$TERM"; do [ ! -f "$file" ] || known=1; done
	done
	[ -n "$known" ] || TERM=xterm-256color
	unset known dir file
fi
unset OLDPWD
` + sandbox.CountMemoryKills + `
echo "foundry:$$ $foundry_kills" >&2
[ "$2" = 0 ] || stty cols "$2" rows "$3" 2>/dev/null
shift 3
exec "$@"`

// Exec is Run for a caller that needs only the exit code.
func Exec(ctx context.Context, box *record.Sandbox, run Command) (int, error) {
	ending, err := Run(ctx, box, run)
	return ending.Code, err
}

// Run runs a command to its end. If stale state
// keeps it from starting, Run repairs that and tries once more. A command that
// did start is never run again. Cancelling ctx kills the command.
func Run(ctx context.Context, box *record.Sandbox, run Command) (ending ExitStatus, err error) {
	if err := sandbox.EnsureRunning(ctx, box); err != nil {
		return ExitStatus{}, err
	}
	release, err := box.MarkInUse(ctx)
	if err != nil {
		return ExitStatus{}, err
	}
	defer func() { err = errors.Join(err, release()) }()
	if err := sandbox.SyncBriefly(ctx, box); fault.CodeOf(err) == sandbox.CodeUncovered {
		return ExitStatus{}, err
	}
	// Any other failure to sync shows again below.
	defer sandbox.SyncOrWarn(context.WithoutCancel(ctx), box)
	if run.ReadOnly {
		return attemptReadOnly(ctx, box, run)
	}
	ending, err = attempt(ctx, box, box.Container(), run)
	if _, stale := errors.AsType[notLaunched](err); !stale || ctx.Err() != nil {
		return ending, err
	}
	if err := sandbox.StartOrWarn(ctx, box); err != nil {
		return ExitStatus{}, err
	}
	return attempt(ctx, box, box.Container(), run)
}

// notLaunched is a failure that came before the command could start.
type notLaunched struct{ error }

func (e notLaunched) Unwrap() error { return e.error }

func attempt(ctx context.Context, box *record.Sandbox, container backend.ID, run Command) (ExitStatus, error) {
	exposed, err := exposedVariables(ctx, box)
	if err != nil {
		return ExitStatus{}, err
	}
	image, err := plan.InspectImage(ctx, box)
	if err != nil {
		return ExitStatus{}, err
	}
	var size Size
	if run.Terminal != nil {
		size = run.Terminal.Size
	}
	dir, fence, mark := box.Workdir(), "", proctree.NewMark()
	if run.Dir != "" {
		dir, fence = run.Dir, hostpath.Workspace
	}
	command := compose.Command{
		Args: append([]string{image.Sh, "-c", mark.Apply() + launcher, "foundry", dir, fence, strconv.Itoa(size.Columns), strconv.Itoa(size.Rows)}, run.Args...),
		Env:  append(exposed, plan.CommandEnvironment(box, image, run.Env)...), TTY: run.Terminal != nil,
	}
	process, err := sandbox.StartExec(ctx, box, container, command, run.Stdin != nil)
	if errors.Is(err, backend.ErrNotRunning) {
		return ExitStatus{}, notLaunched{err}
	} else if err != nil {
		return ExitStatus{}, err
	}
	verdict := newVerdict()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	steering, stop := context.WithCancel(ctx)
	var steerer sync.WaitGroup
	steerer.Go(func() {
		if err := forwardSignals(steering, box, container, process, verdict, run); err != nil {
			giveUp(err)
		}
	})
	// Hanging up before the launcher has spoken would leave a command that nobody knows to end.
	waiting, hangUp := verdict.outlast(ctx)
	code, err := process.Wait(waiting, verdict.intercept(run))
	hangUp()
	verdict.settle()
	stop()
	steerer.Wait()
	switch {
	case verdict.pid != 0 && errors.Is(err, syscall.EPIPE):
		// Python and Node ignore SIGPIPE, and as Docker goes on reading, no write of theirs would ever fail.
		err := errors.Join(signal(ctx, box, container, verdict.pid, syscall.SIGPIPE), signal(ctx, box, container, verdict.pid, syscall.SIGTERM))
		return ExitStatus{Code: 128 + int(syscall.SIGPIPE)}, err
	case verdict.pid != 0 && err != nil && run.WholeTree:
		return ExitStatus{}, errors.Join(err, killTree(ctx, box, container, mark, verdict.pid, run.Signals))
	case verdict.pid != 0 && err != nil:
		return ExitStatus{}, errors.Join(err, signal(ctx, box, container, verdict.pid, syscall.SIGKILL))
	case err != nil:
		return ExitStatus{}, err
	case verdict.pid != 0:
		return ExitStatus{Code: code, OutOfMemory: (code == 128+int(syscall.SIGKILL) || code != 0 && run.Diagnose) && killedForMemory(ctx, box, container, verdict.memoryKills)}, nil
	case verdict.word == "no-way-out":
		return ExitStatus{}, fault.New(fault.Refused, "%s leads outside the workspace", dir).Hint("choose another folder with --cwd")
	case verdict.word == "no-program":
		return ExitStatus{}, fault.New(CodeNoProgram, "the image %s has no program %q", box.Settings.Image, run.Args[0]).
			Hint("for a shell line use `sh -c '...'`; for a missing tool, install it inside or choose another --image")
	case verdict.word == "no-folder":
		return ExitStatus{}, fault.New(fault.NotFound, "%s has no folder %s", box.Name, dir).Hint("choose another with --cwd")
	}
	return ExitStatus{}, notLaunched{fmt.Errorf("the command could not be started (exit code %d): %s", code, bytes.TrimSpace(verdict.noise.Bytes()))}
}

// forwardSignals passes on signals and sizes while the command runs. It fails if a signal
// that asks for the end can't be passed on, or nothing could end foundry.
func forwardSignals(ctx context.Context, box *record.Sandbox, container backend.ID, process *compose.Process, verdict *verdict, run Command) error {
	if <-verdict.known; verdict.pid == 0 {
		return nil
	}
	var resizes <-chan Size
	var err error
	if run.Terminal != nil {
		resizes = run.Terminal.Resizes
		// The image may have no stty. A command that has ended already can't be resized, and needn't be.
		err = process.Resize(ctx, run.Terminal.Size.Columns, run.Terminal.Size.Rows)
	}
	for {
		if fault.CodeOf(err) == fault.Engine {
			box.Host.Report.Warn("%v", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case size := <-resizes:
			err = process.Resize(ctx, size.Columns, size.Rows)
		case received := <-run.Signals:
			if number, ok := received.(syscall.Signal); ok {
				if err := signal(ctx, box, container, verdict.pid, number); err != nil {
					if slices.Contains([]syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}, number) {
						return fmt.Errorf("pass on %s: %w", unix.SignalName(number), err)
					}
					box.Host.Report.Warn("pass on %s: %v", unix.SignalName(number), err)
				}
			}
		}
	}
}

// exposedVariables returns the real values for a command in a sandbox made with
// --no-isolate-credentials. They come from the gateway's memory and go to that
// one command, so neither foundry nor Docker stores them.
func exposedVariables(ctx context.Context, box *record.Sandbox) (env []string, err error) {
	if !box.Settings.Gateway.ExposeCredentials {
		return nil, nil
	}
	secrets, err := gatewayd.Exposed(ctx, box.Path())
	if errors.Is(err, gatewayd.ErrNotRunning) {
		return nil, nil // Wake has said that it is degraded.
	}
	for name, secret := range secrets {
		env = append(env, name+"="+secret.Reveal())
	}
	return env, err
}
