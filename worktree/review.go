package worktree

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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
	if r.Committed, err = diffTrees(ctx, work, base, tip, format); err != nil {
		return r, err
	}
	r.Diff = Diff{Files: r.Committed.Files, Additions: r.Committed.Additions, Deletions: r.Committed.Deletions}
	if r.Risks, err = r.Committed.risks(ctx, work); err != nil {
		return r, err
	}
	if err := c.addUncommitted(ctx, guest, &r, format); ctx.Err() != nil {
		return r, context.Cause(ctx)
	} else if err != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("uncommitted work is left out, as it could not be read: %v", err))
	}
	nested, err := c.NestedRepositories(ctx)
	if err != nil || len(nested) == 0 {
		r.Risks = sortRisks(r.Risks)
		return r, err
	}
	known, err := c.Mirror.Tree(ctx, base)
	if err != nil {
		return r, err
	}
	for _, dir := range nested {
		if !known.HasFolder(dir) || known.entries[dir].mode != modeGitlink && known.entries[dir+"/HEAD"].id == "" {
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

// largestUncommitted bounds the packed size of what is not committed.
const largestUncommitted = 256 << 20

// filesScript prints the id of a tree of the files as they are, and then a pack
// of what the commits in its arguments lack. It leaves the git directory as it
// is. git add exits with 1 when it has passed over something, such as an empty
// nested repository.
const filesScript = GuestGit + `tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
ulimit -f "$(($1 / 512))"; shift
[ ! -f ` + GuestGitDir + `/index ] || cp -p ` + GuestGitDir + `/index "$tmp/index"
mkdir "$tmp/objects"
export GIT_INDEX_FILE="$tmp/index" GIT_OBJECT_DIRECTORY="$tmp/objects" GIT_NO_REPLACE_OBJECTS=1
export GIT_ALTERNATE_OBJECT_DIRECTORIES=` + GuestGitDir + `/objects
sparse=; [ "$(g config --bool core.sparseCheckout)" != true ] || sparse=--sparse
g -c core.splitIndex=false -c core.safecrlf=false -c advice.addEmbeddedRepo=false add --all $sparse --ignore-errors || [ $? = 1 ]
tree=$(g -c core.splitIndex=false write-tree)
echo "$tree"
{ echo "$tree"; for known; do g rev-parse --quiet --verify "^$known^{tree}" || :; done; } | g pack-objects --revs --stdout --quiet`

// addUncommitted has the sandbox pack its files, and compares them in a passing object store.
func (c Checkout) addUncommitted(ctx context.Context, guest Guest, r *Review, format PatchFormat) (err error) {
	objects, err := os.MkdirTemp("", "foundry-diff-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(objects)) }()
	if err := writeNew(filepath.Join(objects, "info", "alternates"), filepath.Join(c.Mirror.WorkDir(), "objects")+"\n"); err != nil {
		return err
	}
	g, limit := c.Mirror.work().withEnv("GIT_OBJECT_DIRECTORY="+objects), strconv.Itoa(largestUncommitted)
	var tree string
	err = connect(
		func(w io.Writer) error { return guest(ctx, nil, w, filesScript, limit, r.Base, r.Head) },
		func(from io.Reader) error {
			pack := bufio.NewReader(from)
			line, err := pack.ReadSlice('\n')
			if tree = strings.TrimSpace(string(line)); err != nil || !isObjectID(tree) {
				return errors.Join(errors.New("git in the sandbox named no tree"), err)
			}
			return g.pipe(ctx, pack, nil, "index-pack", "--stdin", "--max-input-size="+limit)
		})
	if err != nil {
		return err
	}
	uncommitted, err := diffTrees(ctx, g, r.Head, tree, format)
	if err != nil || len(uncommitted.Files) == 0 {
		return err
	}
	all, err := diffTrees(ctx, g, r.Base, tree, NoPatch)
	if err != nil {
		return err
	}
	risks, err := uncommitted.risks(ctx, g)
	r.Diff, r.Uncommitted, r.Risks = all, uncommitted, append(r.Risks, risks...)
	return err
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
