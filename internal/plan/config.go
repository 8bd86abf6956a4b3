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
	var err error
	if repo.Project, err = projectLayer(box, repo.ReadBase); err != nil {
		return config.Config{}, err
	}
	repo.Checkout = hostCheckout(box.Source)
	layers, err := config.Load(box.Host.Getenv, repo)
	if err != nil {
		return config.Config{}, err
	}
	result, err := layers.Resolve(false)
	// Checking trust can take git, so it waits until the answer matters.
	if err == nil && slices.ContainsFunc(result.Withheld, affectsCommands) {
		result, _, err = config.Trust{Home: box.Host.Home, Repo: box.Source.Key}.Resolve(layers)
	}
	return result.Config, err
}

func affectsCommands(value config.Value) bool {
	section, _, _ := strings.Cut(value.Key, ".")
	return slices.Contains([]string{"commands", "approval", "permissions"}, section)
}

// projectLayer returns that commit's project file. Its copy needs no fsync: one that a crash tore is made again.
func projectLayer(box *record.Sandbox, readBase func(string) ([]byte, error)) ([]byte, error) {
	kept, err := state.ReadJSON[projectCopy](box.Path(projectFile), projectVersion)
	if err == nil && kept.Commit == box.SettingsCommit() || errors.Is(err, fs.ErrPermission) {
		return kept.Content, err
	}
	content, err := readBase(config.ProjectFile)
	if missing, ok := errors.AsType[*fs.PathError](err); err != nil && (!ok || missing.Path != config.ProjectFile) {
		return nil, err
	}
	data, err := json.Marshal(projectCopy{projectVersion, box.SettingsCommit(), content})
	if err != nil {
		return nil, err
	}
	return content, safefs.Dir(box.Path()).WriteFile(projectFile, data, 0o600)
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

// loadLayers reads the config with a repository's files in it: the project's from
// tree, which may be nil, and the local one from the user's own checkout.
func loadLayers(
	ctx context.Context, host *record.Host, source worktree.Source, tree *git.Tree,
) (*config.Layers, error) {
	var repo config.Repo
	var err error
	if tree != nil {
		repo.ReadBase = func(name string) ([]byte, error) { return tree.ReadFile(ctx, name) }
		if repo.Project, err = repo.ReadBase(config.ProjectFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fault.New(fault.Config, "%w", err).Hint("commit %s as a plain file", config.ProjectFile)
		}
	}
	repo.Checkout = hostCheckout(source)
	return config.Load(host.Getenv, repo)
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
	layers, err := loadLayers(ctx, host, source, tree)
	if err != nil {
		return config.Result{}, err
	}
	if tree != nil {
		noteUncommittedSettings(ctx, host, source, tree)
	}
	if source.Key == "" {
		return layers.Resolve(false)
	}
	result, _, err := config.Trust{Home: host.Home, Repo: source.Key}.Resolve(layers)
	return result, err
}

func noteUncommittedSettings(ctx context.Context, host *record.Host, source worktree.Source, tree *git.Tree) {
	committed, absent := tree.ReadFile(ctx, config.ProjectFile)
	onDisk, unread := config.ReadFile(filepath.Join(source.Location, config.ProjectFile))
	if err := errors.Join(fault.OnlyIf(!errors.Is(absent, fs.ErrNotExist), absent), unread); err != nil {
		host.Report.Warn("%v", err)
	} else if !slices.Equal(strings.Fields(string(committed)), strings.Fields(string(onDisk))) {
		host.Report.Note("%s has uncommitted changes, which sandboxes don't get", config.ProjectFile)
	}
}
