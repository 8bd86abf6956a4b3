package plan

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// projectFiles are a repository's settings files: the project's and the packages' from tree, which may be
// nil, and the local one from the user's own checkout.
type projectFiles struct {
	host   *record.Host
	source worktree.Source
	tree   *git.Tree
}

func (f projectFiles) committed(name string) (found bool) {
	if f.tree != nil {
		_, found = f.tree.Entries[name]
	}
	return found
}

func (f projectFiles) packagesDownTo(folder string) ([]string, error) {
	return config.PackageFolders(folder, func(dir string) bool {
		return f.committed(path.Join(dir, config.ProjectFile))
	})
}

// load reads the config with the files at the top, and those of packages, in it.
func (f projectFiles) load(ctx context.Context, packages []string) (*config.Layers, error) {
	repo := config.Repo{Checkout: hostCheckout(f.source)}
	if f.tree != nil {
		repo.ReadBase = func(name string) ([]byte, error) { return f.tree.ReadFile(ctx, name) }
		var err error
		if repo.Project, repo.Packages, err = readProjectFiles(repo.ReadBase, packages); err != nil {
			return nil, fault.New(fault.Config, "%w", err).Hint("commit %s as a plain file", config.ProjectFile)
		}
	}
	return config.Load(f.host.Getenv, repo)
}

func readProjectFiles(
	readBase func(string) ([]byte, error), folders []string,
) (top []byte, packages []config.PackageFiles, err error) {
	top, err = readBase(config.ProjectFile)
	if missing, ok := errors.AsType[*fs.PathError](err); err != nil && (!ok || missing.Path != config.ProjectFile) {
		return nil, nil, err
	}
	for _, folder := range folders {
		content, err := readBase(path.Join(folder, config.ProjectFile))
		if err != nil {
			return nil, nil, err
		}
		packages = append(packages, config.PackageFiles{Folder: folder, Project: content})
	}
	return top, packages, nil
}

// sandboxLayers are the settings of a sandbox, whose commands start in folder.
type sandboxLayers struct {
	*config.Layers
	folder   string
	packages []string
}

// forSandbox reads the config of a sandbox. workdir is the value of --wd.
func (f projectFiles) forSandbox(ctx context.Context, workdir string) (l sandboxLayers, err error) {
	if l.Layers, err = f.load(ctx, nil); err != nil {
		return l, err
	}
	top, err := l.Resolve(false)
	if err != nil {
		return l, err
	}
	if l.folder, err = relativeWorkdir(cmp.Or(workdir, top.Config.Workdir)); err != nil {
		return l, err
	}
	l.folder = cmp.Or(l.folder, f.source.Subfolder, ".")
	if l.packages, err = f.packagesDownTo(l.folder); len(l.packages) > 0 {
		l.Layers, err = f.load(ctx, l.packages)
	}
	return l, err
}

// noteUncommitted names, and returns, the settings files on the way to folder that the user's checkout has changed.
func (f projectFiles) noteUncommitted(ctx context.Context, folder string) []string {
	checkout := hostCheckout(f.source)
	if checkout == "" {
		return nil
	}
	exists := func(name string) bool { return f.committed(name) || safefs.Dir(checkout).Exists(name) }
	names := []string{config.ProjectFile, ".devcontainer.json", ".devcontainer/devcontainer.json"}
	packages, err := config.PackageFolders(folder, func(dir string) bool {
		return exists(path.Join(dir, config.ProjectFile))
	})
	for _, dir := range packages {
		names = append(names, path.Join(dir, config.ProjectFile))
	}
	if names = slices.DeleteFunc(names, func(name string) bool { return !exists(name) }); len(names) > 0 && err == nil {
		args := append([]string{"--untracked-files=all", "--ignored", "--ignore-submodules=all", "--"}, names...)
		names, err = worktree.ChangedPaths(ctx, f.source.Git().WithEnv("GIT_LITERAL_PATHSPECS=1"), args...)
	}
	if err != nil {
		f.host.Report.Warn("%v", err)
		return nil
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for _, name := range names {
		f.host.Report.Note("%s has uncommitted changes, which sandboxes don't get", name)
	}
	return names
}
