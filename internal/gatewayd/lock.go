package gatewayd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"foundry/internal/fault"
	"foundry/internal/timing"
)

// The gateway's files in a sandbox's folder.
const (
	// LogFile holds the gateway's own troubles.
	LogFile = "gateway.log"
	// RulesFile holds the rules that were added after the sandbox was made.
	RulesFile = "rules.json"
	// UsageFile holds the counters.
	UsageFile = "usage.json"

	// lockFile holds the gateway's pid, and is locked for as long as it lives.
	lockFile   = "gateway.lock"
	socketFile = "gateway.sock"
)

const (
	lockPoll  = 2 * time.Millisecond
	stopGrace = 3 * time.Second
)

// Alive returns the pid of the gateway of the sandbox whose folder is dir, if
// one runs. It costs four system calls, and disturbs nothing.
func Alive(dir string) (pid int, alive bool) {
	pid, err := lockHolder(dir)
	return pid, err == nil && pid != 0
}

// lockHolder returns 0 if nobody holds the lock. A lock file gets its name only once
// it is locked and has its pid, and is never locked again, so that pid is never stale.
func lockHolder(dir string) (pid int, err error) {
	file, err := os.Open(filepath.Join(dir, lockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
		return 0, err
	}
	text, err := io.ReadAll(file)
	if err != nil {
		return 0, err
	}
	if pid, err = strconv.Atoi(string(text)); err != nil || pid <= 1 {
		return 0, fmt.Errorf("%s holds no process id", file.Name())
	}
	return pid, nil
}

// Stop ends the gateway, if one runs, and waits until it has gone.
func Stop(ctx context.Context, dir string) (err error) {
	pid, err := lockHolder(dir)
	if err != nil || pid == 0 {
		return err
	}
	// On Linux this pins the process, so if the lock is still its own below, no signal can go astray.
	process, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, process.Release()) }()
	for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if now, err := lockHolder(dir); err != nil || now != pid {
			return err
		}
		if err := process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
			return fault.New(fault.Gateway, "can't end the gateway, process %d: %w", pid, err)
		}
		for began := time.Now(); time.Since(began) < stopGrace; {
			if now, err := lockHolder(dir); err != nil || now != pid {
				return err
			}
			if err := timing.Sleep(ctx, lockPoll); err != nil {
				return err
			}
		}
	}
	return fault.New(fault.Gateway, "the gateway, process %d, doesn't end", pid)
}

// lockFolder orders those who start a gateway or change its stored rules. Closing the result unlocks.
func lockFolder(ctx context.Context, dir string) (io.Closer, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return folder, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = timing.Sleep(ctx, lockPoll)
		}
		if err != nil {
			return nil, errors.Join(err, folder.Close())
		}
	}
}
