package worktree

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"foundry/internal/risky"
	"foundry/internal/safefs"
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

// Tip returns the commit that holds the sandbox's committed work, given how a
// sync has just ended, and makes sure that work.git has it.
func (c Checkout) Tip(ctx context.Context, guest Guest, s Standing) (string, error) {
	if s.State == InSync || s.Sandbox == "" || s.Sandbox == s.synced || c.Rebasing() {
		return cmp.Or(s.Host, s.synced), nil
	}
	return s.Sandbox, c.receive(ctx, guest, s)
}

// Rebasing reports whether the sandbox is in the middle of a rebase.
func (c Checkout) Rebasing() (rebasing bool) {
	err := safefs.In(c.PrivateDir(), func(private *safefs.Root) error {
		rebasing = underWay(private) == "rebase"
		return nil
	})
	return err == nil && rebasing
}

// Review compares base, tip and the files. If the sandbox's git can't tell what
// is uncommitted, the rest is still returned, with a warning.
func (c Checkout) Review(ctx context.Context, guest Guest, base, tip string, format PatchFormat) (r Review, err error) {
	r = Review{Base: base, Head: tip, Uncommitted: Diff{Files: []FileChange{}}, Warnings: []string{}}
	work := c.Mirror.work()
	// Git holds a whole diff in memory before it prints any of it.
	if tip != base {
		if err := checkTreeSize(ctx, work, tip); err != nil {
			return r, err
		}
	}
	if r.Committed, err = diffTrees(ctx, work, base, tip, format); err != nil {
		return r, err
	}
	r.Diff = Diff{Files: r.Committed.Files, Additions: r.Committed.Additions, Deletions: r.Committed.Deletions}
	if r.Risks, err = r.Committed.risks(ctx, work); err != nil {
		return r, err
	}
	files, err := c.survey(ctx)
	if err != nil {
		return r, err
	}
	if files.tooDeep != "" {
		const warning = "the folder %s %v; what it holds may be left out, and `destroy` can't save it"
		r.Warnings = append(r.Warnings, fmt.Sprintf(warning, safefs.Abridge(files.tooDeep), safefs.ErrTooDeep))
	}
	if err := c.addUncommitted(ctx, guest, &r, files, format); ctx.Err() != nil {
		return r, context.Cause(ctx)
	} else if err != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("uncommitted work is left out, as it could not be read: %v", err))
	}
	nested := files.nested
	if len(nested) == 0 {
		r.Risks = sortRisks(r.Risks)
		return r, nil
	}
	known, err := c.Mirror.Tree(ctx, base)
	if err != nil {
		return r, err
	}
	for _, dir := range nested {
		if known.entries[dir].mode != modeGitlink && known.entries[dir+"/HEAD"].id == "" {
			r.Risks = append(r.Risks, Risk{dir, risky.Repository})
		}
	}
	r.Risks = sortRisks(r.Risks)
	if changed, err := changedInside(ctx, guest, nested); err != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("nested repositories may have uncommitted work: %v", err))
	} else if len(changed) > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("uncommitted work inside %s is left out; `git status` there, in the sandbox, shows it", nameSome(changed)))
	}
	return r, context.Cause(ctx)
}

// changedInside returns those of the nested repositories that have uncommitted work.
func changedInside(ctx context.Context, guest Guest, nested []string) (changed []string, err error) {
	const script = GuestGit + `for dir; do
	[ -z "$(git -C "./$dir" --no-optional-locks -c core.fsmonitor=false status --porcelain 2>/dev/null)" ] && printf n || printf y
done`
	const most = 1000
	nested = nested[:min(len(nested), most)]
	err = connect(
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
func (m *Mirror) Log(ctx context.Context, base, tip string) ([]LogEntry, error) {
	return listCommits(ctx, m.work(), base, tip)
}

func listCommits(ctx context.Context, g git, base, tip string) ([]LogEntry, error) {
	const format = "--format=%H%x00%<(200,trunc)%an%x00%<(200,trunc)%ae%x00%at%x00%<(500,trunc)%s"
	out, err := g.output(ctx, "rev-list", "--topo-order", format, tip, "^"+base, "--")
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
