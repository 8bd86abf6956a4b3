// Package proctree starts a program as a shell would, and ends it with all that descends from it, in a sandbox and on
// the host. The guest is compiled with it, so it may import only the standard library and x/sys. It is not an API.
package proctree

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Shell runs a script that has no #! line.
const Shell = "/bin/sh"

// LookPath finds a program in the folders of path, which may be relative to dir. A name with a slash needs only to
// exist. The error is ENOENT.
func LookPath(name, path, dir string) (string, error) {
	inDir := func(file string) string {
		if filepath.IsAbs(file) {
			return file
		}
		return dir + "/" + file
	}
	if strings.Contains(name, "/") {
		if _, err := os.Stat(inDir(name)); errors.Is(err, unix.ENOENT) {
			return "", unix.ENOENT
		}
		return name, nil
	}
	for _, folder := range filepath.SplitList(path) {
		file := filepath.Join(folder, name)
		info, err := os.Stat(inDir(file))
		if err == nil && !info.IsDir() && unix.Access(inDir(file), unix.X_OK) == nil {
			return file, nil
		}
	}
	return "", unix.ENOENT
}

// Start starts a program that is found by the PATH of attr.Env. Its error is a syscall.Errno.
func Start(args []string, attr *syscall.ProcAttr) (pid int, err error) {
	program, err := LookPath(args[0], Getenv(attr.Env, "PATH"), ".")
	if err != nil {
		return 0, err
	}
	pid, err = syscall.ForkExec(program, args, attr)
	if errors.Is(err, unix.ENOEXEC) && IsText(program) {
		return syscall.ForkExec(Shell, append([]string{"sh", program}, args[1:]...), attr)
	}
	return pid, err
}

// IsText reports whether Shell may be given a file that the kernel can't run. A program for
// another system has a NUL near its start, and a shell would make nonsense of it.
func IsText(path string) bool {
	// It may be a pipe, which must not be waited for.
	file, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(file) //nolint:errcheck // It was only read.
	start := make([]byte, 128)
	n, err := unix.Pread(file, start, 0)
	return err == nil && !slices.Contains(start[:n], 0)
}

// Getenv returns the last value that env gives a variable.
func Getenv(env []string, name string) (value string) {
	for _, entry := range env {
		if rest, ok := strings.CutPrefix(entry, name+"="); ok {
			value = rest
		}
	}
	return value
}

// LastValues keeps the last entry of each variable that isn't unset.
func LastValues(env []string, unset ...string) (kept []string) {
	seen := map[string]bool{}
	for _, entry := range slices.Backward(env) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] && !slices.Contains(unset, name) {
			seen[name], kept = true, append(kept, entry)
		}
	}
	slices.Reverse(kept)
	return kept
}

// ExitCode is a process's own code, or 128 plus the number of the signal that ended it.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// SignalGroup signals the process group that pid leads, or else pid alone. Neither need exist any more.
func SignalGroup(pid int, signal syscall.Signal) {
	// 0 and -1 would mean other processes, up to all of them.
	if pid > 1 && unix.Kill(-pid, signal) != nil {
		_ = unix.Kill(pid, signal)
	}
}

// Source holds this package's files, from which the guest can be compiled.
//
//go:embed proctree.go kill_linux.go
var Source embed.FS

// Mark tells one command's processes from all others. An ordinary daemon sheds its session, its parent and its
// environment, and a hostile one can kill a supervisor. A hard resource limit is inherited and can only be lowered,
// so a mark is a pair of hard limits that have no effect: RLIMIT_LOCKS, which Linux doesn't enforce, and
// RLIMIT_RTTIME, which binds only real-time tasks. Of any two marks, each is the higher in one limit. So a process
// that lowers its limits is still at or below its own mark, and can't take on another.
type Mark struct {
	Locks    uint64 `json:"locks"`
	RealTime uint64 `json:"real_time"`
}

// ShellLine gives a shell, and all that it starts, the first of the mark's limits. Shells differ in its letter.
func (m Mark) ShellLine() string {
	if m.Locks == 0 {
		return ""
	}
	return fmt.Sprintf("{ ulimit -x %d || ulimit -w %[1]d || :; } 2>/dev/null\n", m.Locks)
}
