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
	// Done gets each result as it comes, from several goroutines.
	Done func(DestroyResult)
}

// DestroyAll destroys boxes in parallel, and goes on past a failure. With no filter it also
// removes what any engine has of this home that belongs to no sandbox.
func DestroyAll(ctx context.Context, host *record.Host, boxes []*record.Sandbox, o DestroyAllOptions) []DestroyResult {
	o.Unless = o.Filter.skipReason
	results := make([]DestroyResult, len(boxes))
	InParallel(len(boxes), func(i int) {
		results[i] = destroySelected(ctx, boxes[i], o)
		o.Done(results[i])
	})
	if !o.DryRun && ctx.Err() == nil {
		ExpireTrashOrWarn(ctx, host)
		if o.Filter.IsZero() {
			removeOrphanResources(ctx, host, o.Purge)
		}
	}
	return results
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

// removeOrphanResources removes what the engine finished creating after the foundry that asked for it was killed.
func removeOrphanResources(ctx context.Context, host *record.Host, purge bool) {
	f, err := newOrphanFinder(ctx, host, PruneOptions{Purge: purge})
	if err == nil {
		f.engines.warnOfUnreached(host)
		err = f.resources(ctx)
	}
	for _, orphan := range f.found {
		if failure := orphan.Remove(ctx); !errors.Is(failure, ErrInUse) {
			err = errors.Join(err, failure)
		}
	}
	if err != nil {
		host.Report.Warn("`foundry prune` may find more to remove: %v", err)
	}
}
