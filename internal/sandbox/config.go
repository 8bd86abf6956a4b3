package sandbox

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

// CommandConfig reads afresh the settings that bear on a command. The project
// layer is the base commit's, whatever the sandbox has made of the file since.
func (b *Sandbox) CommandConfig(ctx context.Context) (config.Config, error) {
	if b.Damage != nil {
		return config.Config{}, b.Damage
	}
	tree := sync.OnceValues(func() (*worktree.Tree, error) { return b.Checkout().Mirror.Tree(ctx, b.Base) })
	repo := config.Repo{ReadBase: func(name string) ([]byte, error) {
		base, err := tree()
		if err != nil {
			return nil, err
		}
		return base.ReadFile(ctx, name)
	}}
	var err error
	if repo.Project, err = b.projectLayer(repo.ReadBase); err != nil {
		return config.Config{}, err
	}
	if b.Source.Local {
		repo.Checkout = b.Source.Location
		if repo.Local, err = config.ReadFile(filepath.Join(repo.Checkout, config.LocalFile)); err != nil {
			return config.Config{}, err
		}
	}
	layers, err := config.Load(b.manager.Getenv, repo)
	if err != nil {
		return config.Config{}, err
	}
	result, err := layers.Resolve(false)
	// Checking trust can take git, so it waits until the answer matters.
	if err == nil && slices.ContainsFunc(result.Withheld, bearsOnCommands) {
		result, _, err = config.Trust{Home: b.manager.Home, Repo: b.Source.Key}.Resolve(layers)
	}
	return result.Config, err
}

func bearsOnCommands(value config.Value) bool {
	section, _, _ := strings.Cut(value.Key, ".")
	return slices.Contains([]string{"commands", "approval", "permissions"}, section)
}

// projectLayer needs no fsync: a copy that a crash tore is made again.
func (b *Sandbox) projectLayer(readBase func(string) ([]byte, error)) ([]byte, error) {
	kept, err := state.ReadJSON[projectCopy](b.Path(projectFile), projectVersion)
	if err == nil && kept.Commit == b.Base || errors.Is(err, fs.ErrPermission) {
		return kept.Content, err
	}
	content, err := readBase(config.ProjectFile)
	if missing, ok := errors.AsType[*fs.PathError](err); err != nil && (!ok || missing.Path != config.ProjectFile) {
		return nil, err
	}
	data, err := json.Marshal(projectCopy{projectVersion, b.Base, content})
	if err != nil {
		return nil, err
	}
	return content, safefs.Dir(b.Path()).WriteFile(projectFile, data, 0o600)
}
