// Package job runs a command under a supervisor inside its confinement, so that
// the terminal, signals and exit code behave as they would without one.
// It holds no policy.
//
// The command has a process group of its own, since in foundry's it could signal
// the host's processes with kill(0). It keeps the real terminal, and is made its
// foreground as a shell would do it.
package job

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"foundry/internal/proctree"
	"foundry/network/relay"
)

// Supervise is the program inside the confinement, and on Linux its first
// process. It holds no policy and no secret. It returns when the command has
// ended or foundry has gone, and the process must then exit.
func Supervise(args []string) error {
	if !isKind(controlDescriptor, unix.S_IFSOCK) {
		return errors.New("foundry starts this program in a confinement; it is not for use by hand")
	}
	// A read that blocks its thread would keep the other goroutines waiting for the scheduler.
	if err := errors.Join(forbidTracing(), hideDescriptors(), unix.SetNonblock(controlDescriptor, true)); err != nil {
		return err
	}
	if isKind(relayDescriptor, unix.S_IFSOCK) {
		if err := unix.SetNonblock(relayDescriptor, true); err != nil {
			return err
		}
		// Its end shows at the gateway.
		go func() { _ = relay.Serve(os.NewFile(relayDescriptor, "relay"), nil) }()
	}
	// The command may signal its parent. A signal that is caught, unlike one that is ignored, is not passed down.
	for _, s := range []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGQUIT, unix.SIGHUP} {
		if !signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	// The command asks for the terminal by being stopped. Where these are ignored, as under tmux, its read would fail.
	signal.Notify(make(chan os.Signal, 1), unix.SIGTTIN, unix.SIGTTOU)
	control := os.NewFile(controlDescriptor, "control")
	if err := prepareCommand(slices.Contains(args, OwnSocketsArgument)); err != nil {
		return err
	}
	requests, reports := json.NewDecoder(control), json.NewEncoder(control)
	var first request
	// To hang up with a message unread is a reset.
	if err := requests.Decode(&first); errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) {
		return nil
	} else if err != nil {
		return err
	}
	pid, err := proctree.Start(convert[string](first.Args), &syscall.ProcAttr{
		Env: convert[string](first.Env), Files: []uintptr{0, 1, stderrDescriptor},
		Sys: &syscall.SysProcAttr{Setpgid: true, Foreground: first.Foreground},
	})
	if cause, ok := errors.AsType[syscall.Errno](err); ok {
		return reports.Encode(report{StartErrno: cause})
	} else if err != nil {
		return err
	}
	go forwardSignals(requests, pid)
	return reap(reports, pid)
}

func isKind(descriptor int, kind uint32) bool {
	var stat unix.Stat_t
	//nolint:unconvert // It is narrower on macOS.
	return unix.Fstat(descriptor, &stat) == nil && uint32(stat.Mode)&unix.S_IFMT == kind
}

// hideDescriptors keeps from the command what foundry's caller left open, as a
// folder or a socket would lead outside. Pipes pass, for the shell's <(...).
func hideDescriptors() error {
	entries, err := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		descriptor, _ := strconv.Atoi(entry.Name())
		if descriptor > ExtraDescriptor && isKind(descriptor, unix.S_IFIFO) || descriptor < controlDescriptor {
			continue
		}
		unix.CloseOnExec(descriptor)
	}
	return err
}

// forwardSignals passes on signals, and ends the command once foundry hangs up. Its calls
// fail only if the command or the terminal has gone, and then nothing is to be done.
func forwardSignals(requests *json.Decoder, pid int) {
	for {
		var next request
		if requests.Decode(&next) != nil {
			_, _ = unix.Kill(-pid, unix.SIGKILL), unix.Kill(pid, unix.SIGKILL)
			return
		}
		if next.Foreground {
			_ = setForeground(pid)
		}
		switch next.Signal {
		case unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2:
			_ = unix.Kill(pid, next.Signal)
		default:
			// A terminal sends the others to the whole group.
			_ = unix.Kill(-pid, next.Signal)
		}
	}
}

func reap(reports *json.Encoder, pid int) error {
	for {
		var status syscall.WaitStatus
		child, err := syscall.Wait4(-1, &status, unix.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		case child != pid:
		case status.Stopped():
			// If foundry has gone, forwardSignals ends the command.
			_ = reports.Encode(report{Stopped: status.StopSignal()})
		default:
			code := proctree.ExitCode(status)
			// On macOS no namespace ends what is left. Most often nothing is.
			_ = unix.Kill(-pid, unix.SIGKILL)
			if err := reports.Encode(report{Exit: &code}); !errors.Is(err, unix.EPIPE) {
				return err
			}
			return nil
		}
	}
}

const (
	// Argument starts the foundry binary as the supervisor.
	Argument = "supervise"
	// OwnSocketsArgument comes next, and keeps the command from the unix sockets that it didn't make.
	OwnSocketsArgument = "own-sockets"
)

// The descriptors that the supervisor inherits.
const (
	controlDescriptor = 3 + iota
	// The wrapper keeps descriptor 2 for its own complaints.
	stderrDescriptor
	relayDescriptor
	// ExtraDescriptor is where the wrapper finds Wrapper.Extra.
	ExtraDescriptor
)

// request goes to the supervisor. The first one starts the command, and later ones signal it.
type request struct {
	// Bytes, since JSON would change text that isn't UTF-8.
	Args [][]byte `json:"args,omitempty"`
	Env  [][]byte `json:"env,omitempty"`

	Signal syscall.Signal `json:"signal,omitempty"`
	// Foreground gives the command the terminal first.
	Foreground bool `json:"foreground,omitempty"`
}

// report comes from the supervisor, and has one field set.
type report struct {
	// StartErrno is why the command could not be started.
	StartErrno syscall.Errno  `json:"unstarted,omitempty"`
	Stopped    syscall.Signal `json:"stopped,omitempty"`
	Exit       *int           `json:"exit,omitempty"`
}

func convert[To, From string | []byte](items []From) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = To(item)
	}
	return converted
}
