package confine

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/confine/files"
	"foundry/internal/confine/store"
	"foundry/internal/run"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// repository is what a store belongs to.
type repository struct {
	// top is that of the current work tree, or else the current folder.
	top string
	// main is top, or for a linked worktree the checkout or bare repository that it was added to.
	main string
}

// findRepository runs no git. It stops below the user's home and a folder such as /tmp, where a .git would join
// folders that have nothing to do with each other.
func findRepository(dir, userHome string, home state.Home) repository {
	for top := dir; top != "/" && (top == dir || top != userHome && !isShared(top)); top = filepath.Dir(top) {
		if !safefs.Dir(top).Exists(".git") {
			continue
		}
		// The worktrees of sandboxes don't trust each other.
		if main := addedTo(top); main != "" && !state.Within(main, string(home)) {
			return repository{top, main}
		}
		return repository{top, top}
	}
	return repository{dir, dir}
}

// addedTo returns the repository of a linked worktree, or "". Anyone can write a .git file, so the repository must
// name the worktree in turn.
func addedTo(top string) string {
	follow := func(file, prefix string) string {
		const longest = 4096
		content, err := safefs.ReadFile(file, longest)
		target, named := strings.CutPrefix(strings.TrimRight(string(content), "\r\n"), prefix)
		if err != nil || !named {
			return "/"
		}
		if !filepath.IsAbs(target) {
			target = filepath.Dir(file) + "/" + target
		}
		return state.Follow(target).End
	}
	dotGit := filepath.Join(top, ".git")
	gitDir := follow(dotGit, "gitdir: ")
	common, linked := strings.CutSuffix(filepath.Dir(gitDir), "/worktrees")
	if !linked || follow(filepath.Join(gitDir, "gitdir"), "") != dotGit {
		return ""
	}
	// Without this, a folder could pass for the worktree of its parent by being called "worktrees".
	if !safefs.Dir(common).Exists("objects") {
		return ""
	}
	return strings.TrimSuffix(common, "/.git")
}

// lasting is a repository's store, opened for one attempt.
type lasting struct {
	*store.Store
	repository
	userHome string
}

func (c *Executor) openStore(ctx context.Context, level run.Level) (l lasting, err error) {
	if l.userHome, err = state.UserHome(os.Getenv); err != nil {
		return l, err
	}
	l.repository = findRepository(c.Dir, state.Follow(l.userHome).End, c.home)
	key := worktree.FolderName(filepath.Base(l.main), l.main)
	// A command that may not write the repository must leave nothing for one that may.
	if level == run.ReadOnly {
		key += "-read-only"
	}
	l.Store, err = store.Open(ctx, c.home, key)
	return l, err
}

// open lets a command write the store. Nothing outside a confinement runs what lies there, so it needs no guard.
func (l lasting) open(rules files.Rules) files.Rules {
	rules.AllowWrite = slices.Concat(rules.AllowWrite, literal(l.Home, l.Cache))
	rules.Unsearched = slices.Concat(rules.Unsearched, []string{l.Home, l.Cache})
	return l.closeAgentFolders(rules)
}
