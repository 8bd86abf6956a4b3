package confine

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"foundry/internal/cmdrule"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/hostprogram"
	"foundry/internal/progress"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// configReader reads the settings that hold in the folder dir.
type configReader struct {
	dir    string
	home   state.Home
	report progress.Reporter
}

// settingsFolders lists the folders, from the root down to the current one, that have
// a settings file. It doesn't stop at a .git, which a command could make in order to hide
// those above it. It stops below a shared folder such as /tmp, whose files anyone may have written.
func (c configReader) settingsFolders() (dirs []string) {
	if inWorktree(c.home, c.dir) {
		return nil
	}
	for dir := c.dir; dir != "/" && (dir == c.dir || !isShared(dir)); dir = filepath.Dir(dir) {
		if hasSettings(dir) {
			dirs = slices.Insert(dirs, 0, dir)
		}
	}
	return dirs
}

func hasSettings(dir string) bool {
	return safefs.Dir(dir).Exists(config.ProjectFile) || safefs.Dir(dir).Exists(config.LocalFile)
}

// topOf returns the top of the repository that dir seems to lie in, or else dir. Only git can tell for sure.
func topOf(dir string) string {
	for top := dir; top != "/" && (top == dir || !isShared(top)); top = filepath.Dir(top) {
		if safefs.Dir(top).Exists(".git") {
			return top
		}
	}
	return dir
}

func isShared(dir string) bool {
	info, err := os.Stat(dir)
	return err != nil || info.Mode()&(fs.ModeSticky|syscall.S_IWOTH) == fs.ModeSticky|syscall.S_IWOTH
}

// level is the config with the files of one repository in it, or those of one folder that lies in none.
type level struct {
	*config.Layers
	// dir is its top, or "" if no folder has any files. folder is the innermost that has, from there.
	dir, folder string
	result      config.Result
	// trustable says that dir is the top of a repository, and asks for something that needs trust.
	trustable bool
}

// read returns the config, and the levels that it is made of.
func (c configReader) read(ctx context.Context) (config.Config, []level, error) {
	var levels []level
	for _, dir := range c.settingsFolders() {
		top := topOf(dir)
		if len(levels) == 0 || levels[len(levels)-1].dir != top {
			levels = append(levels, level{dir: top})
		}
		levels[len(levels)-1].folder = strings.TrimPrefix(strings.TrimPrefix(dir, top), "/")
	}
	if len(levels) == 0 {
		levels = []level{{}}
	}
	nested := make([]*config.Layers, len(levels))
	for i := range levels {
		if err := c.readLevel(ctx, &levels[i]); err != nil {
			return config.Config{}, nil, err
		}
		nested[i] = levels[i].Layers
	}
	result, err := config.ResolveNested(nested)
	for _, item := range result.Withheld {
		c.report.Warn("%s", item.Warning("which is left out "+c.whyWithheld(item, levels)))
	}
	result.WarnOfOverruled(c.report)
	return result.Config, levels, err
}

func (c configReader) whyWithheld(item config.Item, levels []level) string {
	for _, l := range levels {
		same := func(own config.Item) bool {
			own.Source = filepath.Join(l.dir, own.Source)
			return own.Value == item.Value
		}
		switch {
		case !slices.ContainsFunc(l.result.Withheld, same):
		case !l.trustable:
			return "since only a file in a repository can widen access"
		case topOf(c.dir) == l.dir:
			return "until you run `foundry trust`"
		default:
			return "until you run `foundry trust " + cmdrule.Quote([]string{filepath.Dir(item.Source)}) + "`"
		}
	}
	return "since the settings of a folder above allow less"
}

// readLevel runs git only if the files ask for something that needs trust.
func (c configReader) readLevel(ctx context.Context, l *level) (err error) {
	findSource := sync.OnceValues(func() (worktree.Source, error) { return worktree.ParseSource(ctx, l.dir) })
	if l.Layers, err = layersOnDisk(ctx, c.home, l.dir, l.folder, findSource); err != nil {
		return err
	}
	if l.result, err = l.Resolve(false); err != nil || len(l.result.Withheld) == 0 {
		return err
	}
	if err := hostprogram.MarkWritable(ctx, c.home, c.report, c.dir); err != nil {
		return err
	}
	source, err := findSource()
	if l.trustable = err == nil && source.Location == l.dir; l.trustable {
		l.result, err = config.Trust{Home: c.home, Repo: source.Key}.Resolve(l.Layers)
	}
	return fault.OnlyIf(fault.CodeOf(err) != fault.NotFound, err)
}

// layersOnDisk reads the repository's layers from the files in dir and on the way down to its folder, and not
// from a commit: a confined command can commit, but it can't change these files.
func layersOnDisk(
	ctx context.Context, home state.Home, dir, folder string, findSource func() (worktree.Source, error),
) (*config.Layers, error) {
	repo, err := filesOnDisk(dir, folder)
	if err != nil {
		return nil, err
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

func filesOnDisk(dir, folder string) (repo config.Repo, err error) {
	if repo.Checkout = dir; dir == "" {
		return repo, nil
	}
	packages, err := config.PackageFolders(folder, func(name string) bool {
		return hasSettings(filepath.Join(dir, name))
	})
	read := func(folder, name string) []byte {
		data, unread := config.ReadFile(filepath.Join(dir, folder, name))
		err = cmp.Or(err, unread)
		return data
	}
	repo.Project = read("", config.ProjectFile)
	for _, name := range packages {
		project, local := read(name, config.ProjectFile), read(name, config.LocalFile)
		repo.Packages = append(repo.Packages, config.PackageFiles{Folder: name, Project: project, Local: local})
	}
	return repo, err
}
