package merge

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
)

// begin records the intent to merge. Whatever follows, the caller settles it.
func (m *merger) begin(ctx context.Context) (*mergeIntent, error) {
	gitDir, err := m.user.Output(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return nil, err
	}
	p := &mergeIntent{
		Version: mergeIntentVersion, Sandbox: m.name, Checkout: m.result.Checkout, GitDir: gitDir, Cwd: m.Dir,
		Draft: "foundry-merge-" + strings.ToLower(rand.Text()[:10]),
	}
	if p.Files = filepath.Join(gitDir, p.Draft, "files"); !withinRename(gitDir, p.Checkout) {
		p.Files = filepath.Join(p.Checkout, "."+p.Draft)
	}
	key := fmt.Sprintf("%.8x", sha256.Sum256([]byte(gitDir)))
	p.record, err = state.RecordIntent(ctx, m.mirror.Home, mergeIntentKind, key, p, nil)
	if errors.Is(err, state.ErrUnfinished) {
		return nil, fault.New(fault.Refused, "an earlier merge into %s has not been recovered", p.Checkout).
			Hint("`foundry list` tries again, and says what stands in the way")
	}
	return p, err
}

// withinRename reports whether a file can be renamed from a git directory into a checkout.
func withinRename(gitDir, checkout string) bool {
	var inner, outer syscall.Stat_t
	return filepath.Dir(gitDir) == checkout &&
		syscall.Stat(gitDir, &inner) == nil && syscall.Stat(checkout, &outer) == nil && inner.Dev == outer.Dev
}

// draft has git merge aside, and returns what that changes. The user's files, index and refs stay as they are.
func (m *merger) draft(ctx context.Context, p *mergeIntent) (*mergePlan, error) {
	if err := p.lockIndex(); errors.Is(err, fs.ErrExist) {
		return nil, fault.New(fault.Refused, "another git is at work in %s", p.Checkout).
			Hint("wait for it, or if none is running remove %s", filepath.Join(p.GitDir, "index.lock"))
	} else if err != nil {
		return nil, err
	}
	if err := errors.Join(crashpoint.At("merge.locked"), m.checkIdle(ctx, p.GitDir)); err != nil {
		return nil, err
	}
	drafting, err := m.mergeAside(ctx, p)
	if err := errors.Join(err, crashpoint.At("merge.drafted")); err != nil {
		return nil, err
	}
	before, err := listIndex(ctx, m.user)
	if err != nil {
		return nil, err
	}
	after, err := listIndex(ctx, drafting)
	if err != nil {
		return nil, err
	}
	plan := &mergePlan{Branch: m.result.Branch, Head: m.head}
	if plan.Moves, err = p.listMoves(ctx, before, after); err != nil {
		return nil, err
	}
	if err := m.checkMoves(ctx, p, plan.Moves, before); err != nil {
		return nil, err
	}
	if plan.Message, err = m.commitMessage(ctx); err != nil {
		return nil, err
	}
	if m.result.Conflicts = unmerged(after); len(m.result.Conflicts) == 0 {
		plan.Commit, err = m.commit(ctx, drafting, plan.Message)
	} else if !m.Squash {
		plan.MergeHead = m.tip
	}
	if err == nil && m.Squash && plan.Commit != m.head {
		err = m.recordSquash(ctx, plan, after)
	}
	return plan, err
}

// mergeAside merges in a copy of the index and an empty folder, where git
// writes just the files that change. It returns the git that works there.
func (m *merger) mergeAside(ctx context.Context, p *mergeIntent) (g git.Repo, err error) {
	index := filepath.Join(string(p.draftDir()), draftIndex)
	g = m.user.WithEnv("GIT_INDEX_FILE=" + index)
	g.Checkout, g.Dir, g.WorkTree = "", p.GitDir, filepath.Join(p.Files, newFiles)
	files := safefs.Dir(p.Files)
	err = errors.Join(p.draftDir().Make(0o700), files.Make(0o700),
		files.WriteFile(".gitignore", []byte("*\n"), 0o644), files.MkdirAll(newFiles), files.MkdirAll(oldFiles))
	if err != nil {
		return g, err
	}
	if err := errors.Join(p.copyIndex(draftIndex), p.copyIndex(oldIndex)); err != nil {
		return g, err
	}
	if slices.Equal(m.bases, []string{m.head}) {
		err = g.Run(ctx, "read-tree", "-m", "-u", m.head, m.tip)
	} else {
		// Unlike `git merge`, this takes the bases, and leaves the refs alone. With renamed
		// folders followed, a file could land elsewhere than `foundry diff` showed.
		args := slices.Concat([]string{"merge-recursive", "--histogram"}, m.bases, []string{"--", "HEAD", m.tip})
		// A recent git takes no attributes from the index while it merges, and the folder has none.
		merging := g.WithConfig("merge.directoryRenames=false").WithEnv("GIT_ATTR_SOURCE=" + m.head)
		if err = merging.Run(ctx, args...); git.ExitedWith(err, 1) {
			if conflicts, unlisted := g.Output(ctx, "ls-files", "--unmerged", "-z"); unlisted != nil {
				err = unlisted
			} else if conflicts != "" {
				err = m.forwardSubmodules(ctx, g, conflicts)
			}
		}
		if err == nil {
			err = m.applyMergedAttributes(ctx, g)
		}
	}
	if err != nil {
		return g, err
	}
	// By the index's time git tells which files it must read to see a change, and it couldn't look at them here.
	old, err := p.draftDir().Lstat(oldIndex)
	if err != nil {
		return g, err
	}
	return g, safefs.In(string(p.draftDir()), func(dir *safefs.Root) error {
		return dir.SetModTime(draftIndex, old.ModTime())
	})
}

// applyMergedAttributes writes the draft's files again if the merge has changed the attributes.
func (m *merger) applyMergedAttributes(ctx context.Context, drafting git.Repo) error {
	out, err := drafting.Output(ctx, "diff-index", "--cached", "--name-only", "--no-renames", "-z",
		"--diff-filter=ADMT", m.head, "--")
	names := git.Fields(out)
	if err != nil || !slices.ContainsFunc(names, func(name string) bool { return path.Base(name) == ".gitattributes" }) {
		return err
	}
	index, err := listIndex(ctx, drafting)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !index[name].isFile() || index[name].unwatched })
	// Git leaves alone a file that it takes to be up to date.
	if err := safefs.RemoveFiles(safefs.Dir(drafting.WorkTree), names...); err != nil {
		return err
	}
	list := strings.NewReader(strings.Join(names, "\x00"))
	return drafting.Pipe(ctx, list, nil, "checkout-index", "--index", "-z", "--stdin")
}

// CopyIndex copies the user's index to the draft, with its mode and time.
func (p *mergeIntent) copyIndex(name string) error {
	index, err := safefs.Dir(p.GitDir).Open("index")
	if err != nil {
		return err
	}
	info, err := index.Stat()
	if err == nil {
		err = safefs.In(string(p.draftDir()), func(dir *safefs.Root) error {
			return errors.Join(dir.Write(name, index, info.Mode()), dir.SetModTime(name, info.ModTime()))
		})
	}
	return errors.Join(err, index.Close())
}

type indexEntry struct {
	// state is "MODE ID", or unmergedEntry.
	state string
	// unwatched says that `git status` takes the file for unchanged, without a look.
	unwatched bool
}

const unmergedEntry = "unmerged"

func (e indexEntry) isFile() bool {
	return e.state != "" && !strings.HasPrefix(e.state, git.ModeGitlink)
}

func listIndex(ctx context.Context, g git.Repo) (map[string]indexEntry, error) {
	out, err := g.Output(ctx, "ls-files", "--stage", "-v", "-z")
	index := map[string]indexEntry{}
	if err != nil {
		return index, err
	}
	for _, line := range git.Fields(out) {
		facts, name, _ := strings.Cut(line, "\t")
		tag, facts, _ := strings.Cut(facts, " ")
		entry, merged := strings.CutSuffix(facts, " 0")
		if !merged {
			entry = unmergedEntry
		}
		index[name] = indexEntry{entry, tag != "H"}
	}
	return index, nil
}

func unmerged(index map[string]indexEntry) []string {
	names := []string{}
	for name, entry := range index {
		if entry.state == unmergedEntry {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// listMoves compares the draft with the user's index. Removals come first, to make room.
func (p *mergeIntent) listMoves(ctx context.Context, before, after map[string]indexEntry) ([]fileMove, error) {
	// changed says of each path whether the file that is there has to go.
	changed := map[string]bool{}
	for _, index := range []map[string]indexEntry{before, after} {
		for name := range index {
			if now := after[name].state; now != before[name].state {
				changed[name] = now != unmergedEntry
			}
		}
	}
	err := safefs.Walk(ctx, filepath.Join(p.Files, newFiles), func(entry safefs.Entry) error {
		if !entry.Info.IsDir() {
			changed[entry.Path] = true
			// In a conflict between a file and a folder, the file gets another name.
			for dir := path.Dir(entry.Path); dir != "."; dir = path.Dir(dir) {
				if before[dir].isFile() {
					changed[dir] = true
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var removals, moves []fileMove
	err = p.withMover(func(m fileMover) (err error) {
		for _, name := range slices.Sorted(maps.Keys(changed)) {
			move := fileMove{Path: []byte(name), Entry: before[name].state}
			if move.New, err = checksum(m.draft, newFiles+name); err == nil && changed[name] && before[name].isFile() {
				move.Old, err = checksum(m.checkout, name)
			}
			if err := errors.Join(err, context.Cause(ctx)); err != nil {
				return err
			}
			// Outside a sparse checkout's folders, git makes none.
			_, noFolder := m.draft.Lstat(newFiles + name)
			if move.Submodule = strings.HasPrefix(after[name].state, git.ModeGitlink) && noFolder == nil; move.New == "" {
				removals = append(removals, move)
			} else {
				moves = append(moves, move)
			}
		}
		return nil
	})
	return append(removals, moves...), err
}
