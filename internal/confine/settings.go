package confine

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/worktree"
)

// settingsFolder returns the nearest folder, from the current one up, that has a
// settings file, or "". It heeds no .git, which a command could make in order to
// hide those above it. A folder that others can write has no say over those below it.
func (c *Confinement) settingsFolder() string {
	if c.InWorktree() {
		return ""
	}
	for dir := c.Dir; dir != "/"; dir = filepath.Dir(dir) {
		if dir != c.Dir && isShared(dir) {
			break
		}
		for _, name := range []string{config.ProjectFile, config.LocalFile} {
			if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
				return dir
			}
		}
	}
	return ""
}

func isShared(dir string) bool {
	info, err := os.Stat(dir)
	return err != nil || info.Mode()&(fs.ModeSticky|syscall.S_IWOTH) == fs.ModeSticky|syscall.S_IWOTH
}

// readConfig reads the repository's layers from the files in top, and not from a
// commit: a confined command can commit, but it can't change these files. Git runs
// only if they ask for something that needs trust.
func (c *Confinement) readConfig(ctx context.Context, top string) (config.Result, error) {
	var source worktree.Source
	repo := config.Repo{Checkout: top}
	if top != "" {
		var projectErr, localErr error
		repo.Project, projectErr = config.ReadFile(filepath.Join(top, config.ProjectFile))
		repo.Local, localErr = config.ReadFile(filepath.Join(top, config.LocalFile))
		if err := errors.Join(projectErr, localErr); err != nil {
			return config.Result{}, err
		}
	}
	head := sync.OnceValues(func() (*worktree.Tree, error) { return worktree.MirrorOf(c.home, source).Peek(ctx, "HEAD") })
	repo.ReadBase = func(name string) ([]byte, error) {
		tree, err := head()
		if fault.CodeOf(err) == fault.NotFound {
			return nil, fs.ErrNotExist
		}
		if err != nil {
			return nil, err
		}
		return tree.ReadFile(ctx, name)
	}
	layers, err := config.Load(os.Getenv, repo)
	if err != nil {
		return config.Result{}, err
	}
	result, err := layers.Resolve(false)
	if err != nil || len(result.Withheld) == 0 {
		return result, err
	}
	if err := c.checkHostProgram("git"); err != nil {
		return config.Result{}, err
	}
	if source, err = worktree.ParseSource(ctx, top); err == nil && source.Location == top {
		result, _, err = config.Trust{Home: c.home, Repo: source.Key}.Resolve(layers)
	}
	if err != nil && fault.CodeOf(err) != fault.NotFound {
		return config.Result{}, err
	}
	for _, value := range result.Withheld {
		c.report.Warn("%s asks for %s: %s, which is left out until you run `foundry trust`", value.Place(), value.Key, value.Value)
	}
	return result, nil
}
