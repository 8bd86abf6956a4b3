package sandbox

import (
	"context"
	"errors"

	"foundry/internal/record"
	"foundry/internal/saved"
)

// DestroyAllOptions vary DestroyAll.
type DestroyAllOptions struct {
	DestroyOptions
	// Filter is what selected the sandboxes. It is asked again under each one's lock.
	Filter Filter
	DryRun bool
	// Strict asks every engine, whatever the filter, and makes a failure of what may have been left.
	Strict bool
	// Done gets each result as it comes, from several goroutines.
	Done func(DestroyResult)
}

// DestroyReport is what became of several sandboxes.
type DestroyReport struct {
	Results []DestroyResult
	// Unreached are the addresses of the engines that the home has used, and that gave no answer.
	Unreached []string
	// Incomplete is set only under Strict.
	Incomplete error
}

// DestroyAll destroys boxes in parallel, and goes on past a failure. With no filter it also
// removes what any engine has of this home that belongs to no sandbox.
func DestroyAll(ctx context.Context, host *record.Host, boxes []*record.Sandbox, o DestroyAllOptions) DestroyReport {
	o.Unless = o.Filter.skipReason
	results := make([]DestroyResult, len(boxes))
	InParallel(len(boxes), func(i int) {
		results[i] = destroySelected(ctx, boxes[i], o)
		o.Done(results[i])
	})
	if !o.DryRun && ctx.Err() == nil {
		ExpireTrashOrWarn(ctx, host)
	}
	report, sweeps := DestroyReport{Results: results}, !o.DryRun && o.Filter.IsZero()
	if ctx.Err() != nil || !sweeps && !o.Strict {
		return report
	}
	f, err := newOrphanFinder(ctx, host, PruneOptions{Purge: o.Purge})
	if err == nil {
		if report.Unreached = f.engines.warnOfUnreached(host); sweeps {
			err = f.removeResources(ctx)
		}
	}
	if o.Strict {
		report.Incomplete = errors.Join(LeftOut(report.Unreached), err)
	} else if err != nil {
		host.Report.Warn("`foundry prune` may find more to remove: %v", err)
	}
	return report
}

func destroySelected(ctx context.Context, box *record.Sandbox, o DestroyAllOptions) DestroyResult {
	result := DestroyResult{Name: box.Name, ID: box.ID, Result: Failed, Err: context.Cause(ctx)}
	if result.Err != nil {
		return result
	}
	if !o.DryRun {
		if result, cleared := ClearWithoutEngine(ctx, box.Host, box.Name, o.DestroyOptions); cleared {
			return result
		}
		return SkipIfMissing(Destroy(ctx, box, o.DestroyOptions))
	}
	if result.Reason, result.Err = o.Unless(ctx, box); result.Err == nil {
		if result.Result = WouldDestroy; result.Reason != "" {
			result.Result = Skipped
		}
	}
	return result
}

// SkipIfMissing turns the failure to find a sandbox into a skip.
func SkipIfMissing(result DestroyResult) DestroyResult {
	if errors.Is(result.Err, record.ErrNoSandbox) {
		result.Result, result.Reason, result.Err = Skipped, "it doesn't exist", nil
	}
	return result
}

// ExpireTrashOrWarn follows a destroy, which shouldn't fail because old entries can't be removed.
func ExpireTrashOrWarn(ctx context.Context, host *record.Host) {
	if err := saved.ExpireTrash(ctx, host); err != nil {
		host.Report.Warn("old entries stay in the trash: %v", err)
	}
}

// removeResources removes what an engine finished creating after the foundry that asked for it was killed.
func (f *orphanFinder) removeResources(ctx context.Context) error {
	err := f.resources(ctx)
	for _, orphan := range f.found {
		if failure := orphan.Remove(ctx); !errors.Is(failure, ErrInUse) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
