package plan

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

const (
	projectFile    = "project.json"
	projectVersion = 1
)

// projectCopy is the project layer of one commit. It spares each command a git process.
type projectCopy struct {
	Version int    `json:"version"`
	Commit  string `json:"commit"`
	Content []byte `json:"content"`
	// Packages are those of Settings.PackageFolders.
	Packages []config.PackageFiles `json:"packages,omitempty"`
}

// CommandConfig reads afresh the settings that apply to a command. The project
// layer is the SettingsCommit's, whatever the sandbox has made of the file since.
func CommandConfig(ctx context.Context, box *record.Sandbox) (config.Config, error) {
	if box.Damage != nil {
		return config.Config{}, box.Damage
	}
	commit := box.SettingsCommit()
	tree := sync.OnceValues(func() (*git.Tree, error) { return box.Checkout().Mirror.Tree(ctx, commit) })
	repo := config.Repo{ReadBase: func(name string) ([]byte, error) {
		base, err := tree()
		if err != nil {
			return nil, err
		}
		return base.ReadFile(ctx, name)
	}}
	kept, err := projectLayer(box, repo.ReadBase)
	if err != nil {
		return config.Config{}, err
	}
	repo.Project, repo.Packages, repo.Checkout = kept.Content, kept.Packages, hostCheckout(box.Source)
	layers, err := config.Load(box.Host.Getenv, repo)
	if err != nil {
		return config.Config{}, err
	}
	result, err := layers.Resolve(false)
	// Checking trust can take git, so it waits until the answer matters.
	if err == nil && slices.ContainsFunc(result.Withheld, affectsCommands) {
		result, err = TrustOf(box.Host, box.Source).Resolve(layers)
	}
	return result.Config, err
}

func affectsCommands(item config.Item) bool {
	section, _, _ := strings.Cut(item.Key, ".")
	return slices.Contains([]string{"commands", "approval", "permissions"}, section)
}

// projectLayer returns that commit's project files. Their copy needs no fsync: one that a crash tore is made again.
func projectLayer(box *record.Sandbox, readBase func(string) ([]byte, error)) (projectCopy, error) {
	kept, err := state.ReadJSON[projectCopy](box.Path(projectFile), projectVersion)
	isOf := func(files config.PackageFiles, folder string) bool { return files.Folder == folder }
	current := kept.Commit == box.SettingsCommit() && slices.EqualFunc(kept.Packages, box.Settings.PackageFolders, isOf)
	if err == nil && current || errors.Is(err, fs.ErrPermission) {
		return kept, err
	}
	kept = projectCopy{Version: projectVersion, Commit: box.SettingsCommit()}
	if kept.Content, kept.Packages, err = readProjectFiles(readBase, box.Settings.PackageFolders); err != nil {
		return kept, err
	}
	data, err := json.Marshal(kept)
	if err != nil {
		return kept, err
	}
	return kept, safefs.Dir(box.Path()).WriteFile(projectFile, data, 0o600)
}

// ParseSource is worktree.ParseSource, but refuses a sandbox's own files: git on
// the host must not look into them.
func ParseSource(ctx context.Context, host *record.Host, spelling string) (worktree.Source, error) {
	if dir, err := state.RealPath(spelling); err == nil && safefs.Exists(dir) && state.Within(dir, string(host.Home)) {
		const inHome = "%s lies in the foundry home, and a sandbox may have written it"
		return worktree.Source{}, fault.New(fault.Refused, inHome, dir).Hint("name the repository that it came from")
	}
	source, err := worktree.ParseSource(ctx, spelling)
	// A user may have added a sandbox's worktree as a remote. Fetching from that would show every sandbox's work.
	source.Remotes = slices.DeleteFunc(source.Remotes, func(remote worktree.NamedRemote) bool {
		location := strings.TrimPrefix(strings.TrimPrefix(remote.URL, "file://localhost"), "file://")
		dir, err := state.RealPath(location)
		return filepath.IsAbs(location) && (err != nil || state.Within(dir, string(host.Home)))
	})
	return source, err
}

// ConfigHere resolves the config as a sandbox made from the current folder would have it.
func ConfigHere(ctx context.Context, host *record.Host) (config.Result, error) {
	source, err := ParseSource(ctx, host, ".")
	var tree *git.Tree
	if err == nil && source.Local {
		tree, err = worktree.MirrorOf(host.Home, source).Peek(ctx, "HEAD")
	}
	// Outside a repository, in a sandbox's worktree or before the first commit, there is no project layer.
	if code := fault.CodeOf(err); err != nil && code != fault.NotFound && code != fault.Refused {
		host.Report.Warn("the settings of the repository here are left out: %v", err)
	}
	files := projectFiles{host, source, tree}
	layers, err := files.forSandbox(ctx, "")
	if err != nil {
		return config.Result{}, err
	}
	if source.Key == "" {
		return layers.Resolve(false)
	}
	files.noteUncommitted(ctx, layers.folder)
	result, err := TrustOf(host, source).Resolve(layers.Layers)
	result.WarnOfOverruled(host.Report)
	return result, err
}
