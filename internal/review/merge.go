package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/signing"
	"foundry/internal/status"
	"foundry/state"
	"foundry/worktree"
	"foundry/worktree/merge"
)

// Merge brings the sandbox's commits into the user's checkout at request.Dir.
func Merge(ctx context.Context, box *record.Sandbox, request merge.Request) (merged merge.Result, err error) {
	if request.Dir, err = state.RealPath(request.Dir); err != nil {
		return merged, err
	}
	if state.Within(request.Dir, string(box.Host.Home)) {
		return merged, fault.New(fault.Refused, "%s is in foundry's home, where a sandbox can write", request.Dir).
			Hint("run `foundry merge %s` in your own checkout", box.Name)
	}
	own, err := readOwnWork(ctx, box, request.LastSynced)
	if err != nil {
		return merged, err
	}
	// Commits that the host has already can be merged with no engine.
	work, unknown := own.work(ctx, box)
	taken := own.tip
	if request.All {
		if taken, err = commitFiles(ctx, box, request, own.tip); err != nil {
			return merged, err
		}
	}
	merged, err = merge.Run(ctx, box.Checkout(), request, own.MergeBases, taken, box.Branch)
	warn := func(format string, args ...any) {
		merged.Warnings = append(merged.Warnings, fmt.Sprintf(format, args...))
	}
	merged.Warnings = append(append(merged.Warnings, own.warnings...), work.Warnings(box.Name)...)
	made := merged.Result != "" && !request.DryRun
	if made && !request.BranchOnly {
		into := worktree.UserBranch{Checkout: merged.Checkout, Branch: merged.Branch}
		if err := box.Checkout().Mirror.NoteMerge(ctx, into); err != nil {
			warn("`foundry list` may not show %s as merged: %v", box.Name, err)
		}
	}
	if taken != own.tip {
		if !made {
			return merged, err
		}
		work, unknown = keepCommit(ctx, box, own.tip, taken)
	}
	switch {
	case unknown != nil || work == nil:
		warn("%s may have uncommitted work: %v", box.Name, cmp.Or(unknown, errors.New("its git could not tell")))
	case work.Uncommitted && request.All:
		warn("%s still has uncommitted changes: they are new, or in a submodule, a mount or %s",
			box.Name, request.Private)
	case work.Uncommitted:
		warn("%s has uncommitted work, which is not merged; `foundry diff %[1]s` shows it, and --all takes it",
			box.Name)
	}
	return merged, err
}

// commitFiles returns a commit of the sandbox's files, which the sandbox is not on until keepCommit. So a merge that
// is refused leaves it as it was.
func commitFiles(ctx context.Context, box *record.Sandbox, request merge.Request, head string) (string, error) {
	if synced, err := box.Checkout().SyncStatus(); err != nil {
		return "", err
	} else if synced.State != worktree.InSync || synced.Sandbox != head {
		return "", fault.New(fault.Refused, "it isn't clear what is uncommitted in %s: %s", box.Name,
			cmp.Or(synced.Reason, "its commits are not those of the host's worktree")).
			Hint("resolve that first, or merge only its commits, without --all")
	}
	wanted := worktree.FilesCommit{
		Parent: head, Author: box.Settings.Identity, Sign: box.Settings.Git.Signing != signing.Key{} && !request.DryRun,
		Message: cmp.Or(strings.TrimSpace(request.Message), "Commit the remaining work of "+box.Name),
		Except:  mountedPaths(box),
	}
	if request.Private != "" {
		wanted.Except = append(wanted.Except, request.Private) // or the user's history would keep its content
	}
	var commit string
	err := box.WithLock(ctx, record.InspectLock, func() (err error) {
		inside := sandbox.OpenGit(box)
		commit, err = box.Checkout().CommitFiles(ctx, inside, wanted)
		return errors.Join(err, inside.Close())
	})
	if err == nil && !request.DryRun {
		// Once the target has the commit, it would be too late to note that it is the sandbox's own.
		_, err = sandbox.PositionOf(ctx, box, commit)
	}
	if err == nil {
		return commit, nil
	}
	err = fmt.Errorf("commit the files of %s: %w", box.Name, err)
	if wanted.Sign && box.Stopped {
		return "", fault.New(fault.Git, "%w", err).Hint("it can sign a commit only after `foundry start %s`", box.Name)
	}
	return "", err
}

// keepCommit puts the sandbox on the commit that was merged, so that its next merge brings only what is new.
// It returns how the work stands then.
func keepCommit(ctx context.Context, box *record.Sandbox, parent, commit string) (*record.Work, error) {
	err := box.WithLock(ctx, record.SyncLock, func() error {
		inside := sandbox.OpenGit(box)
		return errors.Join(worktree.KeepCommit(ctx, inside, parent, commit), inside.Close())
	})
	if err == nil {
		_, err = sandbox.Sync(ctx, box)
	}
	if err != nil {
		return nil, err
	}
	return status.ReadWork(ctx, box)
}

// mountedPaths are the places in the workspace at which the sandbox sees the user's files, or a volume's.
func mountedPaths(box *record.Sandbox) (paths []string) {
	add := func(target string) {
		if path, inside := strings.CutPrefix(target, hostpath.Workspace+"/"); inside {
			paths = append(paths, path)
		}
	}
	for _, mount := range box.Settings.Mounts {
		add(mount.Target)
	}
	for _, volume := range box.Settings.Project.Volumes {
		add(volume.Target)
	}
	return paths
}
