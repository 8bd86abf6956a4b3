package merge

import (
	"context"
	"path/filepath"
	"strings"

	"foundry/internal/git"
)

// forwardSubmodules resolves each submodule that both sides moved along one line of history, as `git merge`
// does. The draft has no submodules in which git could look. conflicts is what `ls-files --unmerged -z` gave.
func (m *merger) forwardSubmodules(ctx context.Context, drafting git.Repo, conflicts string) error {
	stages := map[string][]string{}
	for _, line := range git.Fields(conflicts) {
		facts, name, _ := strings.Cut(line, "\t")
		if entry := strings.Fields(facts); entry[0] == git.ModeGitlink {
			stages[name] = append(stages[name], entry[1])
		}
	}
	for name, ids := range stages {
		if len(ids) != 3 {
			continue
		}
		submodule := git.Repo{Dir: filepath.Join(m.result.Checkout, name, ".git"), AsUser: true}
		later, err := laterCommit(ctx, submodule.WithEnv("GIT_NO_LAZY_FETCH=1"), ids[0], ids[1], ids[2])
		if err == nil && later != "" {
			err = drafting.Run(ctx, "update-index", "--add", "--cacheinfo", git.ModeGitlink+","+later+","+name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// laterCommit returns the one of two descendants of base that contains the other, or "".
func laterCommit(ctx context.Context, g git.Repo, base, ours, theirs string) (string, error) {
	for earlier, later := range map[string]string{ours: theirs, theirs: ours} {
		inLine, err := g.Holds(ctx, "merge-base", "--is-ancestor", base, earlier)
		if inLine {
			inLine, err = g.Holds(ctx, "merge-base", "--is-ancestor", earlier, later)
		}
		switch {
		case git.ExitedWith(err, 128): // the submodule is not checked out, or lacks a commit
			return "", nil
		case err != nil || inLine:
			return later, err
		}
	}
	return "", nil
}
