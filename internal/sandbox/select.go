package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"foundry/internal/audit"
	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// Filter chooses sandboxes. They must match every field that is set.
type Filter struct {
	// Repo is any spelling of a repository, or its short name.
	Repo string
	// Labels are KEY=VALUE, or KEY for any value.
	Labels    []string
	OlderThan *time.Duration
	Idle      *time.Duration
}

// IsZero reports whether the filter matches every sandbox.
func (f Filter) IsZero() bool {
	return f.Repo == "" && len(f.Labels) == 0 && f.OlderThan == nil && f.Idle == nil
}

// Select returns the sandboxes that match.
func Select(ctx context.Context, host *record.Host, filter Filter) ([]*record.Sandbox, error) {
	if _, err := plan.ParseLabels(filter.Labels); err != nil {
		return nil, err
	}
	boxes, err := All(ctx, host)
	if err != nil || filter.IsZero() {
		return boxes, err
	}
	isRepo := repoMatcher(ctx, host, filter.Repo)
	var chosen []*record.Sandbox
	for _, box := range boxes {
		// Nothing is known of a sandbox that has lost its record, so no filter matches it.
		tooYoung := filter.OlderThan != nil && time.Since(box.CreatedAt) < *filter.OlderThan
		if box.ID == "" || tooYoung || !isRepo(box.Source) || !hasLabels(box, filter.Labels) {
			continue
		}
		if filter.Idle != nil {
			if active, err := activeSince(ctx, box, time.Now().Add(-*filter.Idle)); err != nil {
				host.Report.Warn("%s is left alone, as its last activity is unknown: %v", box.Name, err)
				continue
			} else if active {
				continue
			}
		}
		chosen = append(chosen, box)
	}
	return chosen, nil
}

func repoMatcher(ctx context.Context, host *record.Host, spelling string) func(worktree.Source) bool {
	if spelling == "" {
		return func(worktree.Source) bool { return true }
	}
	// A short name, or a folder that has been deleted since, is no source but still matches.
	wanted, notSource := plan.ParseSource(ctx, host, spelling)
	dir, notPath := state.RealPath(spelling)
	return func(source worktree.Source) bool {
		if source.Name == spelling || notPath == nil && source.Location == dir {
			return true
		}
		return notSource == nil && (source.Key == wanted.Key || source.OriginKey() == wanted.Key)
	}
}

func hasLabels(box *record.Sandbox, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(label string) bool {
		key, value, exact := strings.Cut(label, "=")
		has, ok := box.Settings.Labels[key]
		return !ok || exact && has != value
	})
}

// skipReason says why an age filter leaves a sandbox that it matches alone, or "".
func (f Filter) skipReason(ctx context.Context, box *record.Sandbox) (string, error) {
	if f.OlderThan == nil && f.Idle == nil {
		return "", nil
	}
	return busy(ctx, box)
}

// InParallel calls work with each index below n, a few at a time: more would
// only queue in the engine.
func InParallel(n int, work func(i int)) {
	const atOnce = 8
	slots := make(chan struct{}, atOnce)
	var workers sync.WaitGroup
	for i := range n {
		slots <- struct{}{}
		workers.Go(func() {
			work(i)
			<-slots
		})
	}
	workers.Wait()
}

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
