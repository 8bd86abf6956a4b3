package diff

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"foundry/internal/git"
	"foundry/internal/risky"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// Review is a sandbox's work. Its JSON is a contract.
//
// What is committed stands apart, and is worked out on the host alone. In one diff against the files, an uncommitted
// edit could hide what a merge brings.
type Review struct {
	// Base is the commit that the sandbox started from, and MergeBase the last that it shares with the branch Target.
	Base      string `json:"base"`
	Target    string `json:"target"`
	MergeBase string `json:"merge_base"`
	Head      string `json:"head"`
	// Merged says that the commits up to Head have been merged.
	Merged bool `json:"merged"`
	// Diff is all the work, from the merge base to the files as they are. It has no patch.
	Diff
	Committed   Diff   `json:"committed"`
	Uncommitted Diff   `json:"uncommitted"`
	Risks       []Risk `json:"risks"`
	// Warnings say what the review lacks.
	Warnings []string `json:"warnings"`
}

// reviewer builds one Review.
type reviewer struct {
	checkout worktree.Checkout
	guest    git.Guest
	format   PatchFormat
	paths    []string
	review   *Review
}

func (r reviewer) warn(format string, args ...any) {
	r.review.Warnings = append(r.review.Warnings, fmt.Sprintf(format, args...))
}

// ReviewWork compares the merge base, tip and the files, or those that pathspecs match. If the sandbox's git can't
// tell what is uncommitted, the rest is still returned, with a warning. With no guest, only what is committed is.
// The caller fills in Base, Target and Merged.
func ReviewWork(
	ctx context.Context, c worktree.Checkout, guest git.Guest, mergeBase, tip string, format PatchFormat,
	paths ...string,
) (Review, error) {
	review := Review{MergeBase: mergeBase, Head: tip, Uncommitted: Diff{Files: []FileChange{}}, Warnings: []string{}}
	r := reviewer{c, guest, format, paths, &review}
	if err := r.addCommitted(ctx); err != nil || guest == nil {
		return review, err
	}
	found, err := survey(ctx, c)
	if err != nil {
		return review, err
	}
	if found.TooDeep != "" {
		r.warn("the folder %s %v; what it holds may be left out, and `destroy` can't save it",
			safefs.Abridge(found.TooDeep), safefs.ErrTooDeep)
	}
	if err := r.addUncommitted(ctx, found); err != nil {
		r.warn("uncommitted work is left out, as it could not be read: %v", err)
	}
	if len(found.Nested) > 0 {
		err = r.addNested(ctx, slices.Sorted(maps.Keys(found.Nested)))
	}
	review.Risks = sortRisks(review.Risks)
	return review, cmp.Or(context.Cause(ctx), err)
}

func (r reviewer) addCommitted(ctx context.Context) (err error) {
	work, review := r.checkout.Mirror.Work(), r.review
	// Git holds a whole diff in memory before it prints any of it. From volumes, each commit was checked as it came.
	if review.Head != review.MergeBase && !r.checkout.InVolumes() {
		if err := git.CheckTreeSize(ctx, work, review.Head); err != nil {
			return err
		}
	}
	if review.Committed, err = Trees(ctx, work, review.MergeBase, review.Head, r.format, r.paths...); err != nil {
		return err
	}
	review.Diff = review.Committed.withoutPatch()
	review.Risks, err = review.Committed.FindRisks(ctx, work)
	return err
}

// addNested names the nested repositories that the base lacks, and those that have uncommitted work.
func (r reviewer) addNested(ctx context.Context, nested []string) error {
	base, err := r.checkout.Mirror.Tree(ctx, r.review.MergeBase)
	if err != nil {
		return err
	}
	for _, dir := range nested {
		if base.Entries[dir].Mode != git.ModeGitlink && base.Entries[dir+"/HEAD"].ID == "" {
			r.review.Risks = append(r.review.Risks, Risk{dir, risky.Repository})
		}
	}
	const mostAsked = 1000
	ctx, cancel := git.WithGuestTimeout(ctx)
	defer cancel()
	var changed []string
	for _, dir := range nested[:min(len(nested), mostAsked)] {
		// A bare repository has no status.
		dirty, err := git.Repo{Guest: r.guest, Checkout: "./" + dir}.Prints(ctx, "status", "--porcelain")
		if err != nil && !git.Failed(err) {
			r.warn("nested repositories may have uncommitted work: %v", err)
			return nil
		} else if dirty {
			changed = append(changed, dir)
		}
	}
	if len(changed) > 0 {
		r.warn("uncommitted work inside %s is left out; `git status` there, in the sandbox, shows it",
			safefs.AbridgeList(changed))
	}
	return nil
}

// LogEntry is one commit. Its JSON is a contract, and its text comes from the sandbox.
type LogEntry struct {
	ID      string    `json:"id"`
	Author  string    `json:"author"`
	Email   string    `json:"email"`
	Date    time.Time `json:"date"`
	Subject string    `json:"subject"`
}

// Log lists the commits that tip has, and that base and any further bases lack, newest first.
func Log(ctx context.Context, g git.Repo, base, tip string, further ...string) ([]LogEntry, error) {
	const format = "--format=%H%x00%<(200,trunc)%an%x00%<(200,trunc)%ae%x00%at%x00%<(500,trunc)%s"
	args := append([]string{"rev-list", "--topo-order", format, tip, "--not", base}, further...)
	out, err := g.Output(ctx, append(args, "--")...)
	commits := []LogEntry{}
	for line := range strings.Lines(out) {
		parts := strings.Split(line, "\x00")
		if len(parts) != 5 {
			continue // the heading that rev-list gives each commit
		}
		trim := strings.TrimSpace
		commit := LogEntry{ID: parts[0], Author: trim(parts[1]), Email: trim(parts[2]), Subject: trim(parts[4])}
		// JSON has no way to say a year of five digits.
		if seconds, err := strconv.ParseInt(parts[3], 10, 38); err == nil {
			commit.Date = time.Unix(seconds, 0).UTC()
		}
		commits = append(commits, commit)
	}
	return commits, err
}
