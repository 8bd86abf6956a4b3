package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"foundry/internal/fileops"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/worktree"
)

// Plan works out the rest, once nothing runs in the sandbox. refs are further refs to set, by their full names.
func (u StagedUpdate) Plan(ctx context.Context, refs map[string]string) (plan RewindPlan, err error) {
	plan.SandboxOnly = true
	err = u.rewinder.helper.With(func(there fileops.Guest) (err error) {
		if plan.Files, err = u.planFiles(ctx, there); err != nil {
			return err
		}
		err = cmp.Or(u.checkLocks(ctx, there), u.checkHeadAndIndex(ctx, there),
			changedMeanwhile(differing(u.files, plan.Files)...))
		if err == nil {
			plan.GitDir, err = u.planGitDir(ctx, there, refs)
		}
		return err
	})
	return plan, err
}

func (u StagedUpdate) planGitDir(
	ctx context.Context, there fileops.Guest, refs map[string]string,
) (safefs.Plan, error) {
	contents, err := u.gitFiles(ctx, there, refs)
	if err != nil {
		return safefs.Plan{}, err
	}
	_, gitDir := u.rewinder.resets()
	// By the index's time git tells which files it must read to see a change.
	times := snapshot.ByPath[time.Time]{"index": u.index.Time}
	_, err = fileops.WriteFiles.Do(ctx, there, fileops.WriteRequest{Dir: gitDir.From, Contents: contents, Times: times})
	if err != nil {
		return safefs.Plan{}, err
	}
	return planOnly(ctx, there, gitDir, snapshot.PathsOf(append(slices.Collect(maps.Keys(contents)), "index")...))
}

// differing lists the files that two plans have not found alike.
func differing(plans ...safefs.Plan) (names []string) {
	type found struct {
		name string
		was  safefs.Stamp
	}
	counts := map[found]int{}
	for _, plan := range plans {
		for _, change := range plan.Changes {
			if change.Was != nil && !change.Was.Mode.IsDir() {
				counts[found{string(change.Path), *change.Was}]++
			}
		}
	}
	for file, count := range counts {
		if count != len(plans) {
			names = append(names, file.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// checkLocks fails if a git in the sandbox was paused in the middle of a change.
func (u StagedUpdate) checkLocks(ctx context.Context, there fileops.Guest) error {
	_, gitDir := u.rewinder.resets()
	locks, err := existing(ctx, there, gitDir.To, "index.lock", "HEAD.lock", git.Heads+u.request.Branch+".lock")
	if err != nil || len(locks) == 0 {
		return err
	}
	return fmt.Errorf("its repository, which is locked by %s, may have %w", locks[0], ErrOutdated)
}

func (u StagedUpdate) checkHeadAndIndex(ctx context.Context, there fileops.Guest) error {
	c, head := u.rewinder.Checkout, u.request.Head
	if err := worktree.Look(ctx, c, there); err != nil {
		return err
	}
	_, gitDir := u.rewinder.resets()
	now, err := c.SyncStatus()
	operation, unknown := git.Operation(c.SandboxGitDir())
	index, unreadable := fileops.ReadIndex.Do(ctx, there, gitDir.To)
	switch err := errors.Join(err, unknown, unreadable); {
	case err != nil:
		return err
	case now.Sandbox != head, now.Host != head, now.Branch != u.request.Branch, operation != "":
		return changedMeanwhile("HEAD")
	case index.Digest != u.index.Digest:
		return changedMeanwhile("the index")
	}
	return nil
}

// gitFiles returns the files of the git directory that move the branch, as git would write them.
func (u StagedUpdate) gitFiles(
	ctx context.Context, there fileops.Guest, refs map[string]string,
) (snapshot.ByPath[[]byte], error) {
	const largestLog = 64 << 20
	r, branch := u.request, git.Heads+u.request.Branch
	ids, contents := map[string]string{branch: u.Commit, "ORIG_HEAD": r.Head}, snapshot.ByPath[[]byte]{}
	maps.Copy(ids, refs)
	for name, id := range ids {
		contents[name] = []byte(id + "\n")
	}
	_, gitDir := u.rewinder.resets()
	names := []string{"logs/HEAD", "logs/" + branch}
	logs, err := fileops.ReadFiles.Do(ctx, there, readRequest(gitDir.To, largestLog, names...))
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if logs[name].Unread != "" {
			return nil, fmt.Errorf("read its %s: %.200s", name, logs[name].Unread)
		}
		contents[name] = fmt.Appendf(logs[name].Content, "%s %s foundry <foundry@localhost> %d +0000\t"+
			"foundry update: onto %s\n", r.Head, u.Commit, time.Now().Unix(), r.Onto)
	}
	return contents, nil
}
