package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"foundry/compose"
	"foundry/internal/fault"
)

// Run is a user's command.
type Run struct {
	Args []string
	Env  []string
	// Dir is where it runs, as the sandbox sees it. Empty means Workdir.
	Dir string
	compose.Streams
	// Terminal, if set, gives the command a terminal. All output then goes to Stdout.
	Terminal *Terminal
	// Signals are passed on to the command's process group.
	Signals <-chan os.Signal
}

// Terminal describes the user's terminal.
type Terminal struct {
	Size    Size
	Resizes <-chan Size
}

// Size is a terminal's size in characters.
type Size struct{ Columns, Rows int }

// CodeNoProgram is the code for a command that the sandbox doesn't have.
const CodeNoProgram fault.Code = "program_not_found"

// launcher stands between Docker and the command. Docker can't signal an exec,
// nor tell a command that failed from one that never started, so the launcher
// first prints a line with the verdict and the process id, and then becomes
// the command. Its arguments are the folder, the size and the command.
const launcher = `cd -- "$1" 2>/dev/null || { echo "foundry:no-folder" >&2; exit 125; }
command -v -- "$4" >/dev/null || { echo "foundry:no-program" >&2; exit 127; }
if [ "$2" != 0 ]; then
	stty cols "$2" rows "$3" 2>/dev/null
	known=
	for dir in /etc/terminfo /lib/terminfo /usr/lib/terminfo /usr/share/terminfo; do
		for file in "$dir"/*/"$TERM"; do [ ! -f "$file" ] || known=1; done
	done
	[ -n "$known" ] || TERM=xterm-256color
	unset known dir file
fi
shift 3
unset OLDPWD
echo "foundry:$$" >&2
exec "$@"`

// Exec runs a command to its end, and returns its exit code. If stale state
// keeps it from starting, Exec repairs that and tries once more. A command that
// did start is never run again. Cancelling ctx kills the command's process group.
func (b *Sandbox) Exec(ctx context.Context, run Run) (code int, err error) {
	if err := b.Wake(ctx); err != nil {
		return 0, err
	}
	release, err := b.use(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, release()) }()
	if _, err := b.Sync(ctx); fault.CodeOf(err) == CodeUncovered {
		return 0, err
	}
	// Any other failure to sync shows again below.
	defer b.SyncOrWarn(ctx)
	code, err = b.attempt(ctx, run)
	if _, stale := errors.AsType[notLaunched](err); !stale || ctx.Err() != nil {
		return code, err
	}
	if err := b.repair(ctx); err != nil {
		return 0, err
	}
	return b.attempt(ctx, run)
}

// notLaunched is a failure that came before the command could start.
type notLaunched struct{ error }

func (e notLaunched) Unwrap() error { return e.error }

func (b *Sandbox) attempt(ctx context.Context, run Run) (int, error) {
	engine, err := b.Engine(ctx)
	if err != nil {
		return 0, err
	}
	var size Size
	if run.Terminal != nil {
		size = run.Terminal.Size
	}
	dir := cmp.Or(run.Dir, b.Workdir())
	command := compose.Command{
		Args: append([]string{"sh", "-c", launcher, "foundry", dir, strconv.Itoa(size.Columns), strconv.Itoa(size.Rows)}, run.Args...),
		Env:  run.Env, TTY: run.Terminal != nil,
	}
	process, err := engine.Exec(ctx, b.Container(), command, run.Stdin != nil)
	if compose.IsNotRunning(err) {
		return 0, notLaunched{err}
	} else if err != nil {
		return 0, err
	}
	verdict := newVerdict()
	steering, stop := context.WithCancel(ctx)
	var steerer sync.WaitGroup
	steerer.Go(func() { b.steer(steering, process, verdict, run) })
	code, err := process.Wait(ctx, verdict.intercept(run))
	verdict.settle()
	stop()
	steerer.Wait()
	switch {
	case verdict.pid != 0 && errors.Is(err, syscall.EPIPE):
		return 128 + int(syscall.SIGPIPE), b.signal(ctx, verdict.pid, syscall.SIGPIPE)
	case verdict.pid != 0 && err != nil:
		return 0, errors.Join(err, b.signal(ctx, verdict.pid, syscall.SIGKILL))
	case verdict.pid != 0, err != nil:
		return code, err
	case verdict.word == "no-program":
		return 0, fault.New(CodeNoProgram, "the image %s has no program %q", b.Settings.Image, run.Args[0]).
			Hint("for a shell line use `sh -c '...'`; for a missing tool, install it inside or choose another --image")
	case verdict.word == "no-folder":
		return 0, fault.New(fault.NotFound, "%s has no folder %s", b.Name, dir).Hint("choose another with --cwd")
	}
	return 0, notLaunched{fmt.Errorf("the command could not be started (exit code %d): %s", code, bytes.TrimSpace(verdict.noise.Bytes()))}
}

// steer passes on signals and sizes while the command runs.
func (b *Sandbox) steer(ctx context.Context, process *compose.Process, verdict *verdict, run Run) {
	if <-verdict.known; verdict.pid == 0 {
		return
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
			b.manager.Report.Warn("%v", err)
		}
		select {
		case <-ctx.Done():
			return
		case size := <-resizes:
			err = process.Resize(ctx, size.Columns, size.Rows)
		case received := <-run.Signals:
			if number, ok := received.(syscall.Signal); ok {
				if err := b.signal(ctx, verdict.pid, number); err != nil {
					b.manager.Report.Warn("pass on %s: %v", unix.SignalName(number), err)
				}
			}
		}
	}
}

// signal sends a signal to a command's process group, if that still exists.
func (b *Sandbox) signal(ctx context.Context, pid int, signal syscall.Signal) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	engine, err := b.Engine(ctx)
	if err != nil {
		return err
	}
	// Numbers differ between macOS and Linux; names don't.
	name := unix.SignalName(signal)[len("SIG"):]
	command := compose.Command{Args: []string{"sh", "-c", `kill -"$1" -"$2" || kill -"$1" "$2"`, "sh", name, strconv.Itoa(pid)}}
	if _, err = engine.Run(ctx, b.Container(), command, compose.Streams{}); compose.IsNotRunning(err) {
		return nil
	}
	return err
}
