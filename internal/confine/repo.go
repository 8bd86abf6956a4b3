package confine

import (
	"errors"
	"os"
	"path/filepath"

	"foundry/internal/confine/files"
	"foundry/internal/fault"
	"foundry/internal/safefs"
	"foundry/state"
)

// repository is what --repo makes writable.
func (c *Executor) repository() ([]files.Pattern, error) {
	repo, err := files.FindRepository(c.Dir)
	if err != nil {
		return nil, err
	}
	userHome, err := state.UserHome(os.Getenv)
	if err != nil {
		return nil, err
	}
	if repo.Top != c.Dir && (state.Within(state.Follow(userHome).End, repo.Top) || isShared(repo.Top)) {
		return nil, fault.New(fault.Refused, "the repository is all of %s, which --repo doesn't open", repo.Top).
			Hint("if you mean that, use --allow-write %s", repo.Top)
	}
	if state.Within(repo.CommonDir, state.Follow(string(c.home)).End) {
		return nil, fault.New(fault.Refused, "this is a sandbox's worktree, whose git directory is foundry's own").
			Hint("to commit there, use `foundry exec`")
	}
	return literal(repo.Top, repo.CommonDir), nil
}

// suggestRepo names --repo where git needs it: after the first run in a folder, and after each failure.
func (c *Executor) suggestRepo(layout files.Layout, failed bool) error {
	if c.options.Repo || layout.Access(c.Dir) != files.Write {
		return nil
	}
	// Where --repo would fail, there is nothing to suggest.
	paths, unusable := c.repository()
	if unusable != nil || state.Within(paths[1].Path, c.Dir) || layout.Access(paths[1].Path) != files.Read {
		return nil //nolint:nilerr // See above.
	}
	mark := c.home.Cache("run", "suggested", digest([]byte(c.Dir))[:32])
	if !failed && safefs.Exists(mark) {
		return nil
	}
	c.report.Note("git can't commit here, since %s is read-only; --repo makes the whole repository writable",
		paths[1].Path)
	return errors.Join(os.MkdirAll(filepath.Dir(mark), 0o700), os.WriteFile(mark, nil, 0o600))
}

// warnOfUnlifted tells of each path of --allow-write that the command can't write after all.
func (c *Executor) warnOfUnlifted(rules files.Rules, layout files.Layout) {
	for _, path := range rules.Lift {
		switch r := state.Follow(path); {
		case !within(path, rules.AllowWrite) || layout.Access(r.End) == files.Write:
		case r.Info == nil:
			c.report.Warn("--allow-write can't open %s, which is missing from a read-only folder; "+
				"make it first, or name the folder", path)
		case r.End != path:
			c.report.Warn("--allow-write lifts no guard through a symlink, and %s leads to %s", path, r.End)
		default:
			c.report.Warn("--allow-write can't open %s, which is denied or hidden", path)
		}
	}
}
