package job

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"foundry/network/relay"
)

// Supervise is the program inside the confinement, and on Linux its first
// process. It holds no policy and no secret. It returns when the command has
// ended or foundry has gone, and the process must then exit.
func Supervise() error {
	if !isKind(controlDescriptor, unix.S_IFSOCK) {
		return errors.New("foundry starts this program in a confinement; it is not for use by hand")
	}
	// A read that blocks its thread would keep the other goroutines waiting for the scheduler.
	if err := errors.Join(shield(), keepDescriptors(), unix.SetNonblock(controlDescriptor, true)); err != nil {
		return err
	}
	if isKind(relayDescriptor, unix.S_IFSOCK) {
		if err := unix.SetNonblock(relayDescriptor, true); err != nil {
			return err
		}
		// Its end shows at the gateway.
		go func() { _ = relay.Serve(os.NewFile(relayDescriptor, "relay")) }()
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
	orders, reports := json.NewDecoder(control), json.NewEncoder(control)
	var first order
	if err := orders.Decode(&first); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	pid, err := spawn(first)
	if err != nil {
		cause, ok := errors.AsType[syscall.Errno](err)
		if !ok {
			cause = unix.ENOENT
			if errors.Is(err, fs.ErrPermission) {
				cause = unix.EACCES
			}
		}
		return reports.Encode(report{Unstarted: cause})
	}
	go obey(orders, pid)
	return reap(reports, pid)
}

func isKind(descriptor int, kind uint32) bool {
	var stat unix.Stat_t
	return unix.Fstat(descriptor, &stat) == nil && uint32(stat.Mode)&unix.S_IFMT == kind //nolint:unconvert // It is narrower on macOS.
}

// keepDescriptors keeps from the command what foundry's caller left open, as a
// folder or a socket would lead outside. Pipes pass, for the shell's <(...).
func keepDescriptors() error {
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

func spawn(first order) (pid int, err error) {
	args, env := convert[string](first.Args), convert[string](first.Env)
	for _, entry := range env {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			err = os.Setenv("PATH", path)
		}
	}
	if err != nil {
		return 0, err
	}
	program, err := exec.LookPath(args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return 0, err
	}
	attr := &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, stderrDescriptor}, Sys: &syscall.SysProcAttr{Setpgid: true, Foreground: first.Foreground}}
	pid, err = syscall.ForkExec(program, args, attr)
	if errors.Is(err, unix.ENOEXEC) {
		// As a shell does with a script that has no #! line.
		return syscall.ForkExec("/bin/sh", append([]string{"sh", program}, args[1:]...), attr)
	}
	return pid, err
}

// obey passes on signals, and ends the command once foundry hangs up. Its calls
// fail only if the command or the terminal has gone, and then nothing is to be done.
func obey(orders *json.Decoder, pid int) {
	for {
		var next order
		if orders.Decode(&next) != nil {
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
		var status unix.WaitStatus
		child, err := unix.Wait4(-1, &status, unix.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		case child != pid:
		case status.Stopped():
			// If foundry has gone, obey ends the command.
			_ = reports.Encode(report{Stopped: status.StopSignal()})
		default:
			code := status.ExitStatus()
			if status.Signaled() {
				code = 128 + int(status.Signal())
			}
			// On macOS no namespace ends what is left. Most often nothing is.
			_ = unix.Kill(-pid, unix.SIGKILL)
			if err := reports.Encode(report{Exit: &code}); !errors.Is(err, unix.EPIPE) {
				return err
			}
			return nil
		}
	}
}
