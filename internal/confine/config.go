package confine

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/hostprogram"
	"foundry/state"
	"foundry/worktree"
)

// settingsFolders lists the folders, from the root down to the current one, that have
// a settings file. It doesn't stop at a .git, which a command could make in order to hide
// those above it. It stops below a shared folder such as /tmp, whose files anyone may have written.
func (c *Executor) settingsFolders() (dirs []string) {
	if c.inWorktree() {
		return nil
	}
	for dir := c.Dir; dir != "/" && (dir == c.Dir || !isShared(dir)); dir = filepath.Dir(dir) {
		if slices.ContainsFunc([]string{config.ProjectFile, config.LocalFile}, func(name string) bool {
			_, err := os.Lstat(filepath.Join(dir, name))
			return err == nil
		}) {
			dirs = slices.Insert(dirs, 0, dir)
		}
	}
	return dirs
}

func isShared(dir string) bool {
	info, err := os.Stat(dir)
	return err != nil || info.Mode()&(fs.ModeSticky|syscall.S_IWOTH) == fs.ModeSticky|syscall.S_IWOTH
}

// level is the config with one folder's files in it.
type level struct {
	config.Level
	// dir is "" if no folder has any.
	dir    string
	result config.Result
	// trustable says that dir is the top of a repository, and asks for something that needs trust.
	trustable bool
}

// readConfig sets Config, and returns its levels.
func (c *Executor) readConfig(ctx context.Context) ([]level, error) {
	dirs := c.settingsFolders()
	if len(dirs) == 0 {
		dirs = []string{""}
	}
	levels, nested := make([]level, len(dirs)), make([]config.Level, len(dirs))
	for i, dir := range dirs {
		var err error
		if levels[i], err = c.readLevel(ctx, dir); err != nil {
			return nil, err
		}
		nested[i] = levels[i].Level
	}
	result, err := config.ResolveNested(nested)
	for _, value := range result.Withheld {
		c.report.Warn("%s asks for %s: %s, which is left out %s",
			value.Place(), value.Key, value.Value, whyWithheld(value, levels))
	}
	c.Config = result.Config
	return levels, err
}

func whyWithheld(value config.Value, levels []level) string {
	same := func(own config.Value) bool { return own.Key == value.Key && own.Value == value.Value }
	for _, l := range levels {
		switch {
		case l.dir != filepath.Dir(value.Source) || !slices.ContainsFunc(l.result.Withheld, same):
		case l.trustable:
			return "until you run `foundry trust`"
		default:
			return "since only a file at the top of a repository can widen access"
		}
	}
	return "since the settings of a folder above allow less"
}

// readLevel runs git only if the files ask for something that needs trust.
func (c *Executor) readLevel(ctx context.Context, dir string) (l level, err error) {
	l.dir = dir
	findSource := sync.OnceValues(func() (worktree.Source, error) { return worktree.ParseSource(ctx, dir) })
	if l.Layers, err = layersOnDisk(ctx, c.home, dir, findSource); err != nil {
		return l, err
	}
	if l.result, err = l.Resolve(false); err != nil || len(l.result.Withheld) == 0 {
		return l, err
	}
	if err := hostprogram.MarkWritable(ctx, c.home, c.report, c.Dir); err != nil {
		return l, err
	}
	source, err := findSource()
	if l.trustable = err == nil && source.Location == dir; l.trustable {
		l.result, l.Trusted, err = config.Trust{Home: c.home, Repo: source.Key}.Resolve(l.Layers)
	}
	if fault.CodeOf(err) == fault.NotFound {
		return l, nil
	}
	return l, err
}

// layersOnDisk reads the repository's layers from the files in dir, and not from a
// commit: a confined command can commit, but it can't change these files.
func layersOnDisk(
	ctx context.Context, home state.Home, dir string, findSource func() (worktree.Source, error),
) (*config.Layers, error) {
	repo := config.Repo{Checkout: dir}
	if dir != "" {
		var err error
		if repo.Project, err = config.ReadFile(filepath.Join(dir, config.ProjectFile)); err != nil {
			return nil, err
		}
	}
	head := sync.OnceValues(func() (*git.Tree, error) {
		source, err := findSource()
		if err != nil {
			return nil, err
		}
		return worktree.MirrorOf(home, source).Peek(ctx, "HEAD")
	})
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
	if err != nil && dir != "" {
		return nil, fault.New(fault.CodeOf(err), "read the settings for %s: %w", dir, err).Hint("%s", fault.HintOf(err))
	}
	return layers, err
}

// GrantUncommitted grants what a checkout's files ask for as they are on disk, if that is new and approve agrees.
func GrantUncommitted(
	ctx context.Context, trust config.Trust, source worktree.Source, approve func(config.Request) error,
) error {
	findSource := func() (worktree.Source, error) { return source, nil }
	layers, err := layersOnDisk(ctx, trust.Home, source.Location, findSource)
	if err != nil {
		return err
	}
	request, err := layers.Request()
	if err != nil {
		return err
	}
	if granted, err := trust.Check(request); err != nil || granted {
		return err
	}
	if err := approve(request); err != nil {
		return err
	}
	return trust.Add(ctx, request)
}
