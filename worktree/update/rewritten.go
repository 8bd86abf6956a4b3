package update

import (
	"context"
	"slices"

	"foundry/internal/git"
)

// BaseRewritten reports whether the target has rewritten base, the commit that the sandbox started from, so that the
// update may leave out all up to it. For each of those commits that Onto lacks, it must have a later one with the same
// author, date and subject, as after an amend or a rebase. A commit that it has merely lost may exist nowhere else.
func (r Request) BaseRewritten(ctx context.Context, host git.Repo, base string) (bool, error) {
	if has, err := host.IsAncestor(ctx, base, r.Head); !has || err != nil {
		return false, err
	}
	const identity = "--format=%ae %at %s"
	old, err := list(ctx, host, "log", "-z", identity, base, "^"+r.Onto, "--")
	if len(old) == 0 || err != nil {
		return false, err
	}
	made, err := host.Output(ctx, "log", "-1", "--format=%ct", base, "--")
	if err != nil {
		return false, err
	}
	later, err := list(ctx, host, "log", "-z", identity, "--max-age="+made, r.Onto, "^"+base, "--")
	if err != nil {
		return false, err
	}
	for _, commit := range old {
		at := slices.Index(later, commit)
		if at < 0 {
			return false, nil
		}
		later = slices.Delete(later, at, at+1)
	}
	return true, nil
}
