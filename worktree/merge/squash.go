package merge

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
	"foundry/worktree/diff"
)

// squashLog is a mirror's squashes.json. A squash commit doesn't name what it
// holds, so git alone would bring the same work again, and find it in conflict.
type squashLog struct {
	Version  int      `json:"version"`
	Squashes []squash `json:"squashes"`
}

const (
	squashesFile     = "squashes.json"
	squashLogVersion = 1
	mostSquashes     = 500
)

// squash says that a sandbox's commits up to Tip were squashed onto Parent. It
// counts only for a branch that has the result, so one that was given up does no harm.
type squash struct {
	Tip    string `json:"tip"`
	Parent string `json:"parent"`
	// LeftOut are the commits below Tip that Parent lacks, and that the squash didn't bring.
	LeftOut []string `json:"left_out,omitempty"`
	// Commit is empty after a conflict. The user's commit is then known by some of
	// the files that merged cleanly or, if there were none, by its subject.
	Commit  string       `json:"commit,omitempty"`
	Files   []squashFile `json:"files,omitempty"`
	Subject string       `json:"subject,omitempty"`
}

type squashFile struct {
	Path string `json:"path"`
	ID   string `json:"id"`
}

func squashes(m *worktree.Mirror) ([]squash, error) {
	log, err := state.ReadJSON[squashLog](m.Path(squashesFile), squashLogVersion)
	return log.Squashes, safefs.IgnoreMissing(err)
}

func (m *merger) recordSquash(ctx context.Context, plan *mergePlan, after index) error {
	const mostFiles = 20
	made := squash{Tip: m.result.Commits[0].ID, Parent: m.head, Commit: plan.Commit}
	if lacking, err := lacks(ctx, m.user, m.head, m.older); err != nil {
		return err
	} else if lacking {
		made.LeftOut = m.older
	}
	if made.Commit == "" {
		made.Subject, _, _ = strings.Cut(plan.Message, "\n")
		for _, move := range plan.Moves {
			entry := after[move.name()].state
			if _, id, clean := strings.Cut(entry, " "); clean && entry != move.Entry && utf8.Valid(move.Path) {
				made.Files = append(made.Files, squashFile{move.name(), id})
			}
		}
		made.Files = made.Files[:min(len(made.Files), mostFiles)]
	}
	return m.mirror.WithLock(ctx, nil, func() error {
		all, err := squashes(m.mirror)
		if err != nil {
			return err
		}
		// A conflict on the same parent was given up.
		all = append(slices.DeleteFunc(all, func(s squash) bool { return s.Commit == "" && s.Parent == m.head }), made)
		all = all[max(0, len(all)-mostSquashes):]
		return state.WriteJSON(m.mirror.Path(squashesFile), squashLog{squashLogVersion, all})
	})
}

// skipOthers has the merge start from the newest commit that the user's branch has as a squash. A squash also starts
// from where the own work does, so that it never passes off the commits of others as the user's.
func (m *merger) skipOthers(ctx context.Context) error {
	if m.BranchOnly {
		return nil
	}
	all, err := squashes(m.mirror)
	if err != nil {
		return err
	}
	var skipped []string
	finder := squashFinder{user: m.user, head: m.head, withHistory: !m.Squash}
	squashed, err := finder.lastSquashed(ctx, all, m.result.Commits)
	if err != nil {
		return err
	} else if squashed != "" {
		skipped = append(skipped, squashed)
	}
	if finder.resolution != "" {
		m.warn("your commit %.10s is taken for the squash of %s up to %.10s, which had conflicts",
			finder.resolution, m.name, squashed)
	}
	if m.Squash {
		if skipped, err = m.keepOwnCommits(ctx, skipped); err != nil {
			return err
		}
	}
	if m.fork == m.head { // the sandbox has merged that squash
		skipped = slices.DeleteFunc(skipped, func(commit string) bool { return commit == squashed })
	}
	if len(skipped) == 0 {
		return nil
	}
	// These are the bases that git would find had the user's branch merged what is skipped.
	out, err := m.user.Output(ctx, append([]string{"merge-base", "--all", m.tip, m.head}, skipped...)...)
	if m.bases = strings.Fields(out); len(m.bases) == 1 {
		m.fork = m.bases[0]
	} else if m.Squash && slices.Contains(m.bases, m.older[0]) {
		m.fork = m.older[0]
	}
	return err
}

// keepOwnCommits drops from a squash's commits what skipped and the older commits reach. It returns skipped, with
// those if they leave out more.
func (m *merger) keepOwnCommits(ctx context.Context, skipped []string) ([]string, error) {
	// One that the checkout lacks even now is not in the history of the tip.
	unmerged := append([]string{"--ignore-missing", m.tip, "--not", m.head}, skipped...)
	all, err := m.user.Count(ctx, slices.Concat([]string{"--count"}, unmerged, []string{"--"})...)
	if err != nil {
		return nil, err
	}
	out, err := m.user.Output(ctx, slices.Concat([]string{"rev-list"}, unmerged, m.older, []string{"--"})...)
	if err != nil {
		return nil, err
	}
	own := map[string]bool{}
	for id := range strings.FieldsSeq(out) {
		own[id] = true
	}
	m.result.Commits = slices.DeleteFunc(m.result.Commits, func(c diff.LogEntry) bool { return !own[c.ID] })
	switch {
	case all == len(own):
		return skipped, nil
	case m.older[0] == m.tip:
		return nil, fault.New(fault.Refused, "%s has no commits of its own to squash, only older ones", m.name).
			Hint("without --squash, merge brings those")
	}
	m.warn("%s builds on %.10s, which your branch lacks; the squash leaves out the commits up to there (%d)",
		m.name, m.older[0], all-len(own))
	return append(skipped, m.older...), nil
}

// squashFinder looks for a sandbox's earlier squashes in the user's branch, which is at head.
type squashFinder struct {
	user        git.Repo
	head        string
	withHistory bool   // the sandbox's older commits come along
	resolution  string // the user's commit that was taken for a squash with conflicts
}

// lastSquashed returns the newest of the commits up to which the user's branch has a squash, or "".
func (f *squashFinder) lastSquashed(ctx context.Context, all []squash, commits []diff.LogEntry) (string, error) {
	byTip := map[string][]squash{}
	for _, s := range all {
		byTip[s.Tip] = append(byTip[s.Tip], s)
	}
	for _, commit := range commits {
		for _, s := range byTip[commit.ID] {
			if has, err := f.hasSquash(ctx, s); has || err != nil {
				return s.Tip, err
			}
		}
	}
	return "", nil
}

// lacks reports whether the user's branch lacks any of some commits that their repository has.
func lacks(ctx context.Context, user git.Repo, head string, commits []string) (bool, error) {
	args := slices.Concat([]string{"rev-list", "-1", "--ignore-missing", "^" + head}, commits, []string{"--"})
	return user.Prints(ctx, args...)
}

func (f *squashFinder) hasSquash(ctx context.Context, s squash) (bool, error) {
	// A merge from such a squash would put the commits that it left out in the history, without their changes.
	if len(s.LeftOut) > 0 && f.withHistory {
		if lacking, err := lacks(ctx, f.user, f.head, s.LeftOut); lacking || err != nil {
			return false, err
		}
	}
	if s.Commit == "" {
		return f.hasResolved(ctx, s)
	}
	if id, err := f.user.Commit(ctx, s.Commit); id == "" {
		return false, err
	}
	// This also finds the same change after a rebase, or with another message.
	out, err := f.user.Output(ctx, "cherry", f.head, s.Commit, s.Parent)
	return err == nil && !strings.HasPrefix(out, "+"), err
}

// hasResolved looks for the commit with which the user concluded a squash that had conflicts.
func (f *squashFinder) hasResolved(ctx context.Context, s squash) (bool, error) {
	if id, err := f.user.Commit(ctx, s.Parent); id == "" {
		return false, err
	}
	out, err := f.user.Output(ctx, "rev-list", "--ancestry-path", "--format=%H %P %s", f.head, "^"+s.Parent, "--")
	if err != nil {
		return false, err
	}
	for line := range strings.SplitSeq(out, "\n") {
		id, rest, _ := strings.Cut(line, " ")
		subject, follows := strings.CutPrefix(rest, s.Parent+" ")
		if !follows || id == "commit" || len(s.Files) == 0 && subject != s.Subject {
			continue
		}
		tree, err := f.user.Tree(ctx, id)
		if err != nil {
			return false, err
		}
		if !slices.ContainsFunc(s.Files, func(file squashFile) bool { return tree.Entries[file.Path].ID != file.ID }) {
			f.resolution = id
			return true, nil
		}
	}
	return false, nil
}
