package plan

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"foundry/internal/config"
	"foundry/internal/git"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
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
// layer is the base commit's, whatever the sandbox has made of the file since.
func CommandConfig(ctx context.Context, box *record.Sandbox) (config.Config, error) {
	if box.Damage != nil {
		return config.Config{}, box.Damage
	}
	tree := sync.OnceValues(func() (*git.Tree, error) { return box.Checkout().Mirror.Tree(ctx, box.Base) })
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
	if box.Source.Local {
		repo.Checkout = box.Source.Location
	}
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

// projectLayer returns the base commit's project file. Its copy needs no fsync: one that a crash tore is made again.
func projectLayer(box *record.Sandbox, readBase func(string) ([]byte, error)) ([]byte, error) {
	kept, err := state.ReadJSON[projectCopy](box.Path(projectFile), projectVersion)
	if err == nil && kept.Commit == box.Base || errors.Is(err, fs.ErrPermission) {
		return kept.Content, err
	}
	content, err := readBase(config.ProjectFile)
	if missing, ok := errors.AsType[*fs.PathError](err); err != nil && (!ok || missing.Path != config.ProjectFile) {
		return nil, err
	}
	data, err := json.Marshal(projectCopy{projectVersion, box.Base, content})
	if err != nil {
		return nil, err
	}
	return content, safefs.Dir(box.Path()).WriteFile(projectFile, data, 0o600)
}
