package diff

import (
	"context"
	"fmt"
	"io"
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
// What is committed stands apart, and is worked out on the host alone. In one
// diff against the files, an uncommitted edit could hide what a merge brings.
type Review struct {
	Base string `json:"base"`
	Head string `json:"head"`
	// Diff is all the work, from the base to the files as they are. It has no patch.
	Diff
	Committed   Diff   `json:"committed"`
	Uncommitted Diff   `json:"uncommitted"`
	Risks       []Risk `json:"risks"`
	// Warnings say what the review lacks.
	Warnings []string `json:"warnings"`
}

// ReviewWork compares base, tip and the files. If the sandbox's git can't tell what
// is uncommitted, the rest is still returned, with a warning.
func ReviewWork(ctx context.Context, c worktree.Checkout, guest worktree.Guest, base, tip string, format PatchFormat) (r Review, err error) {
	r = Review{Base: base, Head: tip, Uncommitted: Diff{Files: []FileChange{}}, Warnings: []string{}}
	work := c.Mirror.Work()
	// Git holds a whole diff in memory before it prints any of it.
	if tip != base {
		if err := git.CheckTreeSize(ctx, work, tip); err != nil {
			return r, err
		}
	}
	if r.Committed, err = DiffTrees(ctx, work, base, tip, format); err != nil {
		return r, err
	}
	r.Diff = Diff{Files: r.Committed.Files, Additions: r.Committed.Additions, Deletions: r.Committed.Deletions}
	if r.Risks, err = r.Committed.FindRisks(ctx, work); err != nil {
		return r, err
	}
	files, err := surveyFiles(ctx, c)
	if err != nil {
		return r, err
	}
	if files.tooDeep != "" {
		const warning = "the folder %s %v; what it holds may be left out, and `destroy` can't save it"
		r.Warnings = append(r.Warnings, fmt.Sprintf(warning, safefs.Abridge(files.tooDeep), safefs.ErrTooDeep))
	}
	if err := addUncommitted(ctx, c, guest, &r, files, format); ctx.Err() != nil {
		return r, context.Cause(ctx)
	} else if err != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("uncommitted work is left out, as it could not be read: %v", err))
	}
	nested := files.nested
	if len(nested) == 0 {
		r.Risks = SortRisks(r.Risks)
		return r, nil
	}
	known, err := c.Mirror.Tree(ctx, base)
	if err != nil {
		return r, err
	}
	for _, dir := range nested {
		if known.Entries[dir].Mode != git.ModeGitlink && known.Entries[dir+"/HEAD"].Id == "" {
			r.Risks = append(r.Risks, Risk{dir, risky.Repository})
		}
	}
	r.Risks = SortRisks(r.Risks)
	if changed, err := changedInside(ctx, guest, nested); err != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("nested repositories may have uncommitted work: %v", err))
	} else if len(changed) > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("uncommitted work inside %s is left out; `git status` there, in the sandbox, shows it", safefs.NameSome(changed)))
	}
	return r, context.Cause(ctx)
}

// changedInside returns those of the nested repositories that have uncommitted work.
func changedInside(ctx context.Context, guest worktree.Guest, nested []string) (changed []string, err error) {
	const script = worktree.GuestGit + `for dir; do
	[ -z "$(git -C "./$dir" --no-optional-locks -c core.fsmonitor=false status --porcelain 2>/dev/null)" ] && printf n || printf y
done`
	const most = 1000
	nested = nested[:min(len(nested), most)]
	err = git.Connect(
		func(w io.Writer) error { return guest(ctx, nil, w, script, nested...) },
		func(r io.Reader) error {
			answers, err := io.ReadAll(io.LimitReader(r, int64(len(nested))))
			for i, answer := range answers {
				if answer == 'y' {
					changed = append(changed, nested[i])
				}
			}
			return err
		})
	return changed, err
}

// LogEntry is one commit. Its JSON is a contract, and its text is the sandbox's.
type LogEntry struct {
	ID      string    `json:"id"`
	Author  string    `json:"author"`
	Email   string    `json:"email"`
	Date    time.Time `json:"date"`
	Subject string    `json:"subject"`
}

// Log lists the commits that tip has and base lacks, newest first.
func Log(ctx context.Context, m *worktree.Mirror, base, tip string) ([]LogEntry, error) {
	return ListCommits(ctx, m.Work(), base, tip)
}

func ListCommits(ctx context.Context, g git.Repo, base, tip string) ([]LogEntry, error) {
	const format = "--format=%H%x00%<(200,trunc)%an%x00%<(200,trunc)%ae%x00%at%x00%<(500,trunc)%s"
	out, err := g.Output(ctx, "rev-list", "--topo-order", format, tip, "^"+base, "--")
	commits := []LogEntry{}
	for line := range strings.Lines(out) {
		parts := strings.Split(line, "\x00")
		if len(parts) != 5 {
			continue // the heading that rev-list gives each commit
		}
		commit := LogEntry{ID: parts[0], Author: strings.TrimSpace(parts[1]), Email: strings.TrimSpace(parts[2]), Subject: strings.TrimSpace(parts[4])}
		// JSON has no way to say a year of five digits.
		if seconds, err := strconv.ParseInt(parts[3], 10, 38); err == nil {
			commit.Date = time.Unix(seconds, 0).UTC()
		}
		commits = append(commits, commit)
	}
	return commits, err
}
