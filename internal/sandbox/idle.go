package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"foundry/internal/audit"
	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
)

// activeSince reports whether the sandbox was used, reached out or changed a file after moment.
func activeSince(ctx context.Context, box *record.Sandbox, moment time.Time) (bool, error) {
	if record.ModifiedAfter(box.LastUsed(), box.Path(audit.FileName)).After(moment) {
		return true, nil
	}
	errFound := errors.New("found")
	for _, dir := range []string{box.Checkout().Dir(), box.Path("guest")} {
		err := safefs.WalkReadable(ctx, dir, func(entry safefs.Entry) error {
			// A time in the future is no sign of life, or it would keep a sandbox for ever.
			changed := entry.Info.ModTime()
			return fault.OnlyIf(changed.After(moment) && !changed.After(time.Now()), errFound)
		})
		if err != nil {
			return errors.Is(err, errFound), fault.OnlyIf(!errors.Is(err, errFound), err)
		}
	}
	return false, nil
}

// busyProgram names a process of the agent's, other than tmux and shells that wait at their prompt. It prefers one
// that says something to a shell or a cat that only serves another.
func busyProgram(processes [][]string) (name string) {
	for _, args := range processes {
		line, base := strings.Join(args, " "), strings.TrimPrefix(path.Base(args[0]), "-")
		switch {
		// The main process of a container that an earlier foundry made, its init, and a guest that was added to it.
		case strings.Contains(line, "sh -c set -- /workspace/"), strings.HasPrefix(line, record.GuestEtc+"/"):
		case strings.HasPrefix(line, "tmux"), len(args) == 1 && (base == "sh" || base == "bash"):
		case args[0] == "sh", args[0] == record.GuestRelay, line == "cat":
			name = args[0]
		default:
			return args[0]
		}
	}
	return name
}

// busy says what the sandbox is doing, or "" if nothing.
func busy(ctx context.Context, box *record.Sandbox) (string, error) {
	lock, free, err := state.TryAcquire(box.Host.Home.Lock("use", box.Name))
	if err != nil || !free {
		return "it is attached, or running a command", err
	}
	if err := lock.Unlock(); err != nil || box.ID == "" {
		return "", err
	}
	ctx, cancel := record.AnswerWithin(ctx, box, record.CheckTimeout)
	defer cancel()
	var status guest.Status
	// foundry's own look at the files is no sign of life.
	err = box.WithLock(ctx, record.InspectLock, func() (err error) {
		client := Guest(box)
		status, err = client.Status(ctx)
		return errors.Join(err, client.Close())
	})
	if errors.Is(err, guest.ErrNoAnswer) {
		return fmt.Sprintf("it did not say within %s what it is running", record.CheckTimeout), nil
	}
	if name := busyProgram(status.Processes); name != "" {
		return fmt.Sprintf("it is busy running %.200s", name), err
	}
	return "", fault.OnlyIf(!errors.Is(err, backend.ErrNotRunning), err)
}
