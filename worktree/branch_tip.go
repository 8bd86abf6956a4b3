package worktree

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
)

// BranchTip is where a repository on this machine has a branch.
type BranchTip struct {
	GitDir string
	Commit string
}

// ReadTip reads a ref of a checkout or a bare repository that no sandbox writes. The commit is empty if either is
// gone. It runs git only for a repository that isn't laid out in the usual files.
func ReadTip(ctx context.Context, repo, ref string) (tip BranchTip, err error) {
	tip.GitDir = filepath.Join(repo, ".git")
	switch info, missing := safefs.Lstat(tip.GitDir); {
	case errors.Is(missing, fs.ErrNotExist):
		tip.GitDir = repo
	case missing != nil:
		return tip, missing
	case !info.IsDir():
		if tip.GitDir, err = CommonDir(ctx, git.Repo{Checkout: repo, AsUser: true}); err != nil {
			return tip, err
		}
	}
	plain := false
	err = safefs.In(tip.GitDir, func(root *safefs.Root) error {
		if _, missing := root.Lstat("reftable"); missing != nil {
			id, unusual := git.ReadRef(root, ref)
			tip.Commit, plain = id, unusual == nil
		}
		return nil
	})
	if err == nil && !plain {
		tip.Commit, err = git.Repo{Dir: tip.GitDir, AsUser: true}.Commit(ctx, ref)
	}
	return tip, safefs.IgnoreMissing(err)
}

// Seeing returns a git in work.git that also reads the objects of the tips' repositories, so that none has to be
// copied. It must write no ref, since work.git can't keep what it doesn't hold.
func (m *Mirror) Seeing(tips ...BranchTip) git.Repo {
	var lenders []string
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	for _, tip := range tips {
		lenders = append(lenders, `"`+quote.Replace(filepath.Join(tip.GitDir, "objects"))+`"`)
	}
	slices.Sort(lenders)
	return m.Work().WithEnv("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + strings.Join(slices.Compact(lenders), ":"))
}

// Commits returns the tips' commits, each once.
func Commits(tips []BranchTip) (commits []string) {
	for _, tip := range tips {
		if !slices.Contains(commits, tip.Commit) {
			commits = append(commits, tip.Commit)
		}
	}
	return commits
}
