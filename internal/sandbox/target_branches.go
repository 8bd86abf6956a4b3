package sandbox

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"foundry/internal/git"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/worktree"
	"foundry/worktree/push"
)

// Branches reads where the repositories on the host have their branches. It reads each only once, so one serves a
// whole listing, and no more. It never reads a sandbox's refs, and sends no traffic.
type Branches struct {
	refs   once[place, worktree.BranchTip]
	merges once[string, []worktree.UserBranch]
	pushes once[string, []worktree.TargetPush]
}

// place is a ref of a checkout or a bare repository.
type place struct{ repo, ref string }

// branchTips is all that a position depends on besides the sandbox's commits.
type branchTips struct {
	// Name is the target's, and Tips are where the host has it, the user's own first. Both are empty if it has none.
	Name string
	Tips []worktree.BranchTip
	// Others are the further branches that foundry has merged into.
	Others []worktree.BranchTip
	// guessed is the target that was worked out for a record that names none.
	guessed string
}

// digest changes whenever one of the branches moves.
func (t branchTips) digest() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %#v %#v", t.Name, t.Tips, t.Others)))
}

func (t branchTips) allAt(commit string) bool {
	return !slices.ContainsFunc(t.Tips, func(tip worktree.BranchTip) bool { return tip.Commit != commit })
}

// readTarget finds the target. guessed is what an earlier call has worked out, if any. The main branch takes the place
// of a target that is gone, which is what a forge does with a pull request.
func (b *Branches) readTarget(ctx context.Context, box *record.Sandbox, guessed string) (known branchTips, err error) {
	if known.guessed = guessed; box.Target == "" && guessed == "" {
		if known.guessed, err = box.Checkout().Mirror.TargetFor(ctx, box.Base, box.Branch); err != nil {
			return known, err
		}
	}
	if known.Name = cmp.Or(box.Target, known.guessed); known.Name != "" {
		known.Tips, err = b.tipsOf(ctx, box, known.Name)
	}
	if err == nil && len(known.Tips) == 0 {
		known.Name, known.Tips, err = b.readMain(ctx, box)
	}
	return known, err
}

// read is readTarget, with the other branches too.
func (b *Branches) read(ctx context.Context, box *record.Sandbox, guessed string) (branchTips, error) {
	known, err := b.readTarget(ctx, box, guessed)
	if err != nil {
		return known, err
	}
	mergedInto, err := b.merges.get(box.Source.Key, box.Checkout().Mirror.MergedInto)
	if err != nil {
		return known, err
	}
	var places []place
	for _, into := range mergedInto {
		places = append(places, place{into.Checkout, git.Heads + into.Branch})
	}
	known.Others, err = b.tips(ctx, places)
	known.Others = slices.DeleteFunc(known.Others, func(tip worktree.BranchTip) bool {
		return slices.Contains(known.Tips, tip)
	})
	return known, err
}

func (b *Branches) readMain(ctx context.Context, box *record.Sandbox) (string, []worktree.BranchTip, error) {
	refs, err := box.Checkout().Mirror.LastRefs()
	name := refs.MainBranch(box.Source)
	if err != nil || name == "" {
		return "", nil, err
	}
	tips, err := b.tipsOf(ctx, box, name)
	if len(tips) == 0 {
		name = ""
	}
	return name, tips, err
}

// tipsOf reads a target. Where the sandbox has pushed to it, only the user's own branch still counts.
func (b *Branches) tipsOf(ctx context.Context, box *record.Sandbox, target string) ([]worktree.BranchTip, error) {
	switch pushed, err := b.hasPushedTo(box, target); {
	case err != nil:
		return nil, err
	case !pushed:
		return b.tips(ctx, placesOf(box, target))
	}
	source, branch, onlyRemote := box.Source.SplitBranch(target)
	if !source.Local || !hasRemote(source) || onlyRemote {
		return nil, nil
	}
	return b.tips(ctx, []place{{sourceRepo(box), git.Heads + branch}})
}

func (b *Branches) hasPushedTo(box *record.Sandbox, target string) (bool, error) {
	if target != box.Target {
		// The gateway can't have known that this branch would be taken for the target.
		source, branch, _ := box.Source.SplitBranch(target)
		return record.Pusher(box, source).HasCreated(branch)
	}
	pushes, err := b.pushes.get(box.Source.Key, box.Checkout().Mirror.TargetPushes)
	return slices.Contains(pushes, worktree.TargetPush{Target: target, Base: box.Base}), err
}

// tips leaves out the places that don't exist.
func (b *Branches) tips(ctx context.Context, places []place) (tips []worktree.BranchTip, err error) {
	for _, at := range places {
		tip, err := b.refs.get(at, func() (worktree.BranchTip, error) { return worktree.ReadTip(ctx, at.repo, at.ref) })
		if err != nil {
			return nil, err
		}
		if tip.Commit != "" {
			tips = append(tips, tip)
		}
	}
	return tips, nil
}

// placesOf lists where the host may have a target. The gateway's copy of the remote is among them, so the host knows
// of all that the sandbox has fetched.
func placesOf(box *record.Sandbox, target string) (places []place) {
	source, branch, onlyRemote := box.Source.SplitBranch(target)
	own := place{sourceRepo(box), git.Heads + branch}
	if !hasRemote(source) {
		return []place{own}
	}
	copied := place{push.NewRemote(box.Checkout(), source, git.Transfer{}).Dir(), own.ref}
	tracked := place{own.repo, git.Remotes + source.RemoteName() + "/" + branch}
	switch {
	case !source.Local:
		return []place{copied, own}
	case onlyRemote:
		return []place{copied, tracked}
	}
	return []place{own, copied, tracked}
}

// hasRemote reports whether there is more to a source than can be read where it lies.
func hasRemote(source worktree.Source) bool {
	return source.HasOrigin() || !filepath.IsAbs(source.Location)
}

// sourceRepo is the source itself if it is on this machine, and else the mirror, whose refs have the same names.
func sourceRepo(box *record.Sandbox) string {
	if filepath.IsAbs(box.Source.Location) && safefs.Exists(box.Source.Location) {
		return box.Source.Location
	}
	return box.Checkout().Mirror.Upstream().Dir
}

// once remembers one answer for each key. Its zero value is ready.
type once[K comparable, V any] struct{ answers sync.Map }

func (o *once[K, V]) get(key K, ask func() (V, error)) (V, error) {
	answer, _ := o.answers.LoadOrStore(key, sync.OnceValues(ask))
	return answer.(func() (V, error))()
}
