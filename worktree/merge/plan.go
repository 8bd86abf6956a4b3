package merge

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/state"
)

// begin records the intent to merge. Whatever follows, the caller ends it.
func (m *merger) begin(ctx context.Context) (*intent, error) {
	gitDir, err := m.user.Output(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return nil, err
	}
	p := &intent{
		Version: intentVersion, Sandbox: m.name, Checkout: m.result.Checkout, GitDir: gitDir, Cwd: m.Dir,
		Draft: "foundry-merge-" + strings.ToLower(rand.Text()[:10]),
	}
	if p.Files = p.draftFile("files"); !canRename(gitDir, p.Checkout) {
		p.Files = filepath.Join(p.Checkout, "."+p.Draft)
	}
	key := fmt.Sprintf("%.8x", sha256.Sum256([]byte(gitDir)))
	p.record, err = state.RecordIntent(ctx, m.mirror.Home, intentKind, key, p, nil)
	if errors.Is(err, state.ErrUnfinished) {
		return nil, fault.New(fault.Refused, "an earlier merge into %s has not been recovered", p.Checkout).
			Hint("`foundry list` tries again, and says what stands in the way")
	}
	return p, err
}

// canRename reports whether a file can be renamed from a git directory into a checkout.
func canRename(gitDir, checkout string) bool {
	var inner, outer syscall.Stat_t
	return filepath.Dir(gitDir) == checkout &&
		syscall.Stat(gitDir, &inner) == nil && syscall.Stat(checkout, &outer) == nil && inner.Dev == outer.Dev
}

// plan has git merge in a draft, and returns what that changes. The user's files, index and refs stay as they are.
func (m *merger) plan(ctx context.Context, p *intent) (*mergePlan, error) {
	if err := p.lockIndex(); errors.Is(err, fs.ErrExist) {
		return nil, fault.New(fault.Refused, "another git is at work in %s", p.Checkout).
			Hint("wait for it, or if none is running remove %s", filepath.Join(p.GitDir, "index.lock"))
	} else if err != nil {
		return nil, err
	}
	if err := errors.Join(crashpoint.At("merge.locked"), m.checkIdle(ctx, p.GitDir)); err != nil {
		return nil, err
	}
	d := draft{p, m.user.WithIndex(p.draftFile(draftIndex))}
	d.git.Checkout, d.git.Dir, d.git.WorkTree = "", p.GitDir, filepath.Join(p.Files, newFiles)
	if err := errors.Join(d.merge(ctx, m.head, m.tip, m.bases), crashpoint.At("merge.drafted")); err != nil {
		return nil, err
	}
	before, err := listIndex(ctx, m.user)
	if err != nil {
		return nil, err
	}
	after, err := listIndex(ctx, d.git)
	if err != nil {
		return nil, err
	}
	plan := &mergePlan{Branch: m.result.Branch, Head: m.head}
	if plan.Moves, err = d.listMoves(ctx, before, after); err != nil {
		return nil, err
	}
	if err := (moveCheck{p, m.user, before, m.Private, m.included}).run(ctx, plan.Moves); err != nil {
		return nil, err
	}
	if plan.Message, err = m.commitMessage(ctx); err != nil {
		return nil, err
	}
	if m.result.Conflicts = after.conflicts(); len(m.result.Conflicts) == 0 {
		plan.Commit, err = m.commit(ctx, d.git, plan.Message)
	} else if !m.Squash {
		plan.MergeHead = m.tip
	}
	if err == nil && m.Squash && plan.Commit != m.head {
		err = m.recordSquash(ctx, plan, after)
	}
	return plan, err
}

// index is the content of git's index, by path.
type index map[string]indexEntry

type indexEntry struct {
	// state is "MODE ID", or unmerged.
	state string
	// unwatched says that `git status` takes the file for unchanged, without a look.
	unwatched bool
}

const unmerged = "unmerged"

func (e indexEntry) isFile() bool {
	return e.state != "" && !strings.HasPrefix(e.state, git.ModeGitlink)
}

func listIndex(ctx context.Context, g git.Repo) (index, error) {
	out, err := g.Output(ctx, "ls-files", "--stage", "-v", "-z")
	entries := index{}
	for _, line := range git.Fields(out) {
		facts, name, _ := strings.Cut(line, "\t")
		tag, facts, _ := strings.Cut(facts, " ")
		entry, merged := strings.CutSuffix(facts, " 0")
		if !merged {
			entry = unmerged
		}
		entries[name] = indexEntry{entry, tag != "H"}
	}
	return entries, err
}

func (x index) conflicts() []string {
	names := []string{}
	for name, entry := range x {
		if entry.state == unmerged {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
