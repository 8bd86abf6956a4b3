package sandbox

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"foundry/internal/plan"
	"foundry/internal/record"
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
	// Merged matches a sandbox that has made commits, all of which are merged.
	Merged bool
}

// IsZero reports whether the filter matches every sandbox.
func (f Filter) IsZero() bool {
	return f.Repo == "" && len(f.Labels) == 0 && f.OlderThan == nil && f.Idle == nil && !f.Merged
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
	if filter.Merged {
		chosen = keepMerged(ctx, chosen)
	}
	return chosen, context.Cause(ctx)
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

// skipReason says why a filter by age or by merge leaves a sandbox that it matches alone, or "".
func (f Filter) skipReason(ctx context.Context, box *record.Sandbox) (string, error) {
	if f.OlderThan == nil && f.Idle == nil && !f.Merged {
		return "", nil
	}
	// The question whether to destroy it may have been open for long.
	if f.Idle != nil {
		agent, err := record.ReadAgent(box, !box.Stopped)
		if err != nil || time.Since(lastTurnOrUse(box, agent)) < *f.Idle {
			return "it has been used meanwhile", err
		}
	}
	// Age alone doesn't say how long ago an agent's turn ended.
	reason, err := busy(ctx, box, f.Idle != nil || f.Merged)
	if reason != "" || err != nil || !f.Merged {
		return reason, err
	}
	return unmergedReason(ctx, box)
}

// InParallel calls work with each index below n, a few at a time: more would
// only queue in the engine.
func InParallel(n int, work func(i int)) {
	const atOnce = 8
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range min(n, atOnce) {
		workers.Go(func() {
			for nth := int(taken.Add(1)); nth <= n; nth = int(taken.Add(1)) {
				work(nth - 1)
			}
		})
	}
	workers.Wait()
}
