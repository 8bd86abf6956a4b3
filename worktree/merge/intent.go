package merge

import (
	"context"
	"errors"
	"path/filepath"

	"foundry/internal/crashpoint"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

const (
	intentKind    = "merge"
	intentVersion = 1
)

// intent is the record of a merge into a user's checkout. Git works out the merge in a draft: an index and a folder of
// its own. Foundry then renames each file into place, then the index, and then moves the branch, all under git's lock
// on the index. Up to the index's rename a merge that is cut short is undone, and from there on it is finished.
type intent struct {
	Version  int    `json:"version"`
	Sandbox  string `json:"sandbox"`
	Checkout string `json:"checkout"`
	GitDir   string `json:"git_dir"`
	// Cwd is the user's working directory, which stays even if it is left empty.
	Cwd string `json:"cwd"`
	// Draft names the draft's folder in GitDir, and is the content of the lock.
	Draft string `json:"draft"`
	// Files is the draft's folder of files, from which a rename reaches the checkout.
	Files string `json:"files"`
	// DryRun marks a merge that never gets a Plan.
	DryRun bool `json:"dry_run,omitempty"`
	// Plan is set before the first file moves, and is cleared when Outcome is set.
	Plan    *mergePlan    `json:"plan,omitempty"`
	Outcome *mergeOutcome `json:"outcome,omitempty"`

	record *state.Intent
}

// mergePlan is what the draft changes.
type mergePlan struct {
	// Branch is empty for a detached HEAD.
	Branch string `json:"branch"`
	Head   string `json:"head"`
	// Commit is where HEAD goes. With conflicts it stays, and `git commit` is left Message and MergeHead.
	Commit    string     `json:"commit,omitempty"`
	Message   string     `json:"message,omitempty"`
	MergeHead string     `json:"merge_head,omitempty"`
	Moves     []fileMove `json:"moves"`
}

type mergeOutcome struct {
	Finished bool `json:"finished"`
	// Kept are the files that were not put back, since the user has changed them.
	Kept []string `json:"kept,omitempty"`
}

// The draft's files in its folder in the git directory.
const (
	draftIndex = "index"
	oldIndex   = "index.old"
)

func (p *intent) user() git.Repo { return git.Repo{Checkout: p.Checkout, AsUser: true} }

func (p *intent) draftDir() safefs.Dir { return safefs.Dir(filepath.Join(p.GitDir, p.Draft)) }

func (p *intent) draftFile(name string) string { return filepath.Join(p.GitDir, p.Draft, name) }

// copyIndex copies the user's index into the draft.
func (p *intent) copyIndex(name string) error {
	return safefs.CopyFile(filepath.Join(p.GitDir, "index"), p.draftDir(), name)
}

func (p *intent) save() error { return state.UpdateIntent(p.record, p) }

// lockIndex takes git's own lock, which keeps the user's git from committing half a merge.
func (p *intent) lockIndex() error {
	return safefs.In(p.GitDir, func(gitDir *safefs.Root) error {
		lock, err := gitDir.Create("index.lock", 0o644)
		if err != nil {
			return err
		}
		_, err = lock.WriteString(p.Draft)
		return errors.Join(err, lock.Close())
	})
}

// holdsIndex is false if the user has removed the lock, as git advises after a crash.
func (p *intent) holdsIndex() bool {
	content, err := safefs.Dir(p.GitDir).ReadFile("index.lock", int64(len(p.Draft)))
	return err == nil && string(content) == p.Draft
}

// apply moves the files and the index. end does the rest.
func (p *intent) apply(ctx context.Context, user git.Repo) error {
	if err := errors.Join(p.save(), crashpoint.At("merge.planned")); err != nil {
		return err
	}
	if err := errors.Join(p.moveFiles(ctx), crashpoint.At("merge.files")); err != nil {
		return err
	}
	// A rename has changed the times that the index knows of each file.
	err := user.WithIndex(p.draftFile(draftIndex)).
		Run(ctx, "update-index", "-q", "--unmerged", "--ignore-missing", "--ignore-submodules", "--refresh")
	if err != nil {
		return err
	}
	return errors.Join(p.draftDir().Rename(draftIndex, safefs.Dir(p.GitDir), "index"), crashpoint.At("merge.index"))
}

// end finishes or undoes the merge, wherever it stopped, and ends the intent.
// Ctrl-C doesn't stop it. If it fails with no Outcome, the next command tries again.
func (p *intent) end(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	var err error
	if p.Outcome == nil {
		if p.Outcome, err = p.finishOrUndo(ctx); p.Outcome == nil {
			return errors.Join(err, p.record.Abandon())
		}
		p.Plan = nil
	}
	// The draft shows how far the plan got, so the plan goes first.
	leftover := errors.Join(p.save(), crashpoint.At("merge.settled"))
	if leftover == nil {
		leftover = p.clearDraft(ctx)
	}
	if leftover != nil {
		return errors.Join(err, leftover, p.record.Abandon())
	}
	return errors.Join(err, p.record.Done())
}

// finishOrUndo returns no outcome if it could do neither.
func (p *intent) finishOrUndo(ctx context.Context) (*mergeOutcome, error) {
	if p.Plan == nil {
		return &mergeOutcome{}, nil
	}
	var unfinished error
	if p.draftDir().Exists(".") && !p.draftDir().Exists(draftIndex) {
		// The user may have taken the checkout elsewhere since.
		current, err := p.stillCurrent(ctx)
		if err != nil {
			return nil, err
		}
		if current {
			unfinished = p.conclude(ctx)
		}
		finished := current && unfinished == nil
		if !finished {
			if finished, err = p.committed(ctx); err != nil {
				return nil, errors.Join(unfinished, err)
			}
		}
		if finished {
			err := errors.Join(unfinished, crashpoint.At("merge.concluded"), p.tidyFolders())
			return &mergeOutcome{Finished: true}, err
		}
	}
	kept, err := p.undo(ctx)
	if err != nil {
		return nil, errors.Join(unfinished, err)
	}
	return &mergeOutcome{Kept: kept}, unfinished
}

// committed reports whether the branch has the merge's commit.
func (p *intent) committed(ctx context.Context) (bool, error) {
	if p.Plan.Commit == "" {
		return false, nil
	}
	// Weeks later, `git gc` may have taken a commit that no branch got.
	if id, err := p.user().Commit(ctx, p.Plan.Commit); id == "" {
		return false, err
	}
	ref := "HEAD"
	if p.Plan.Branch != "" {
		ref = git.Heads + p.Plan.Branch
	}
	at, err := p.user().Commit(ctx, ref)
	if err != nil || at == "" {
		return false, err
	}
	return p.user().IsAncestor(ctx, p.Plan.Commit, at)
}

// stillCurrent reports whether HEAD is where it was, and the index has not been reset.
func (p *intent) stillCurrent(ctx context.Context) (bool, error) {
	head, branch, err := position(ctx, p.user())
	if err != nil || head != p.Plan.Head || branch != p.Plan.Branch {
		return false, err
	}
	staged, err := listIndex(ctx, p.user())
	for _, move := range p.Plan.Moves {
		if staged[move.name()].state != move.Entry {
			return err == nil, err
		}
	}
	return err == nil && len(p.Plan.Moves) == 0, err
}

// conclude moves the branch, or leaves what `git merge` does after a conflict.
func (p *intent) conclude(ctx context.Context) error {
	plan := p.Plan
	if err := p.user().Run(ctx, "update-ref", "--no-deref", "ORIG_HEAD", plan.Head); err != nil {
		return err
	}
	if plan.Commit != "" {
		return p.user().Run(ctx, "update-ref", "-m", "foundry merge "+p.Sandbox, "HEAD", plan.Commit, plan.Head)
	}
	files := [][2]string{{"SQUASH_MSG", plan.Message}}
	if plan.MergeHead != "" {
		files = [][2]string{{"MERGE_MSG", plan.Message}, {"MERGE_MODE", ""}, {"MERGE_HEAD", plan.MergeHead + "\n"}}
	}
	for _, file := range files {
		err := p.draftDir().WriteFile(file[0], []byte(file[1]), 0o644)
		if err == nil {
			err = p.draftDir().Rename(file[0], safefs.Dir(p.GitDir), file[0])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *intent) undo(ctx context.Context) (kept []string, err error) {
	if p.holdsIndex() && !p.draftDir().Exists(draftIndex) && p.draftDir().Exists(oldIndex) {
		if err := p.draftDir().Rename(oldIndex, safefs.Dir(p.GitDir), "index"); err != nil {
			return nil, err
		}
	}
	staged, err := listIndex(ctx, p.user())
	if err != nil {
		return nil, err
	}
	return p.moveBack(staged)
}

func (p *intent) clearDraft(ctx context.Context) error {
	if p.holdsIndex() {
		// A recent git notes the draft's tree here. With no draft, the note is of the user's own merge.
		noted, err := p.user().Succeeds(ctx, "rev-parse", "--quiet", "--verify", "AUTO_MERGE")
		if noted && p.draftDir().Exists(".") {
			err = p.user().Run(ctx, "update-ref", "--no-deref", "-d", "AUTO_MERGE")
		}
		if err == nil {
			err = safefs.Dir(p.GitDir).Remove("index.lock")
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(crashpoint.At("merge.unlocked"),
		safefs.RemoveAll(p.Files), safefs.RemoveAll(string(p.draftDir())))
}
