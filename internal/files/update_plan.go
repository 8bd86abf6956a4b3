package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"foundry/internal/git"
	"foundry/internal/gitindex"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// indexState describes the sandbox's own index at one moment.
type indexState struct {
	digest string
	time   time.Time
}

func readIndex(c worktree.Checkout) (index indexState, err error) {
	err = safefs.In(c.SandboxGitDir(), func(gitDir *safefs.Root) error {
		info, err := gitDir.Lstat("index")
		if err == nil {
			index.time = info.ModTime()
			index.digest, err = gitindex.Digest(gitDir, "index")
		}
		return err
	})
	return index, err
}

// Plan works out the rest, once nothing runs in the sandbox. refs are further refs to set, by their full names.
func (u StagedUpdate) Plan(ctx context.Context, refs map[string]string) (plan RewindPlan, err error) {
	plan.SandboxOnly = true
	if plan.Files, err = u.planFiles(ctx); err != nil {
		return plan, err
	}
	err = cmp.Or(u.checkLocks(), u.checkHeadAndIndex(), changedMeanwhile(differing(u.files, plan.Files)...))
	if err != nil {
		return plan, err
	}
	contents, err := u.gitFiles(refs)
	if err != nil {
		return plan, err
	}
	_, gitDir := u.rewinder.resets()
	paths := map[string]bool{"index": true}
	err = safefs.In(gitDir.From, func(staged *safefs.Root) error {
		// By the index's time git tells which files it must read to see a change.
		err := staged.SetModTime("index", u.index.time)
		for name, content := range contents {
			paths[name], err = true, errors.Join(err, staged.WriteFile(name, []byte(content), 0o644))
		}
		return err
	})
	if err == nil {
		plan.GitDir, err = planOnly(ctx, gitDir, paths)
	}
	return plan, err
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
func (u StagedUpdate) checkLocks() error {
	for _, lock := range []string{"index.lock", "HEAD.lock", git.Heads + u.request.Branch + ".lock"} {
		if safefs.Dir(u.rewinder.Checkout.SandboxGitDir()).Exists(lock) {
			return fmt.Errorf("its repository, which is locked by %s, may have %w", lock, ErrOutdated)
		}
	}
	return nil
}

// checkHeadAndIndex fails if a git in the sandbox or on the host has done something since the draft began.
func (u StagedUpdate) checkHeadAndIndex() error {
	c, head := u.rewinder.Checkout, u.request.Head
	now, err := c.SyncStatus()
	operation, unknown := git.Operation(c.SandboxGitDir())
	index, unreadable := readIndex(c)
	switch err := errors.Join(err, unknown, unreadable); {
	case err != nil:
		return err
	case now.Sandbox != head, now.Host != head, now.Branch != u.request.Branch, operation != "":
		return changedMeanwhile("HEAD")
	case index.digest != u.index.digest:
		return changedMeanwhile("the index")
	}
	return nil
}

// gitFiles returns the files of the git directory that move the branch, as git would write them.
func (u StagedUpdate) gitFiles(refs map[string]string) (map[string]string, error) {
	const largestLog = 64 << 20
	r, branch := u.request, git.Heads+u.request.Branch
	contents := map[string]string{branch: u.Commit, "ORIG_HEAD": r.Head}
	maps.Copy(contents, refs)
	for name := range contents {
		contents[name] += "\n"
	}
	entry := fmt.Sprintf("%s %s foundry <foundry@localhost> %d +0000\tfoundry update: onto %s\n",
		r.Head, u.Commit, time.Now().Unix(), r.Onto)
	for _, name := range []string{"logs/HEAD", "logs/" + branch} {
		log, err := safefs.Dir(u.rewinder.Checkout.SandboxGitDir()).ReadFile(name, largestLog)
		if err := safefs.IgnoreMissing(err); err != nil {
			return nil, err
		}
		contents[name] = string(log) + entry
	}
	return contents, nil
}
