package plan

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/project/devcontainer"
	"foundry/internal/project/fileset"
	"foundry/internal/project/services"
	"foundry/internal/safefs"
	"foundry/state"
)

// described is all that a project's files and the user's say it needs.
type described struct {
	spec     *devcontainer.Spec // nil without one
	services []services.Service
	choice   services.Choice
	// included is the user's ignored files that a repository's files may read, or nil.
	included fileset.Set
}

const skipDevcontainer = "mend it and commit, or leave it out with --no-devcontainer"

func (p *Plan) describeNeeds(ctx context.Context) (found described, err error) {
	found.choice.Profiles = slices.Clone(p.Request.ComposeProfiles)
	found.included = p.includedFiles(ctx)
	if !p.Request.NoDevcontainer {
		if err := p.describeDevcontainer(ctx, &found); err != nil {
			if ctx.Err() != nil {
				return found, err
			}
			hint := strings.TrimPrefix(fault.HintOf(err)+"; "+skipDevcontainer, "; ")
			return found, fault.New(fault.Config, "%w", err).Hint("%s", hint)
		}
	}
	sources, err := p.configSources()
	if err != nil {
		return found, err
	}
	if at := slices.IndexFunc(sources, func(s *services.Source) bool { return !s.Repository }); at >= 0 {
		found.choice.Own = sources[at]
	}
	for _, file := range p.Request.ComposeExtra {
		source, err := p.extraSource(file)
		if err != nil {
			return found, err
		}
		sources = append(sources, source)
	}
	for _, source := range sources {
		if err := p.describeServices(ctx, source, &found); err != nil {
			return found, err
		}
	}
	return found, nil
}

func (p *Plan) describeDevcontainer(ctx context.Context, found *described) error {
	repo := fileset.Commit{Tree: p.tree}
	files, err := devcontainer.Find(repo)
	if err != nil || len(files) == 0 {
		return err
	}
	if len(files) > 1 {
		p.Box.Host.Report.Note("of the repository's %d devcontainers, %s is used", len(files), files[0])
	}
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(p.Mirror.Source.Key)))[:16]
	spec, err := devcontainer.Load(ctx, repo, files[0], devcontainer.Variables{
		Repository: p.Mirror.Source.Name, ID: id, Given: p.Needs.given, Included: found.included,
	})
	if err != nil {
		return err
	}
	found.spec = spec
	p.noteUnset(spec.File, spec.Unset)
	if len(spec.ComposeFiles) == 0 {
		return nil
	}
	source := &services.Source{Label: strings.Join(spec.ComposeFiles, ", "), Set: repo, Files: spec.ComposeFiles, Repository: true}
	if err := p.describeServices(ctx, source, found); err != nil {
		return err
	}
	for _, name := range append([]string{spec.Service}, spec.RunServices...) {
		if !slices.ContainsFunc(found.services, func(s services.Service) bool { return s.Name == name }) {
			return fmt.Errorf("%s names the service %q, which %s doesn't have", spec.File, name, source.Label)
		}
	}
	found.choice.Dev, found.choice.Only, found.choice.Within = spec.Service, spec.RunServices, source
	return nil
}

func (p *Plan) describeServices(ctx context.Context, source *services.Source, found *described) (err error) {
	if source.Repository {
		source.Included = found.included
	}
	var loaded services.Loaded
	if checkout, onDisk := source.Set.(fileset.Folder); onDisk && source.Repository {
		loaded, err = p.loadFromCheckout(ctx, source, checkout)
	} else {
		loaded, err = services.Load(ctx, source, p.Needs.given)
	}
	found.services, found.choice.Profiles = append(found.services, loaded.Services...), append(found.choice.Profiles, loaded.Profiles...)
	p.noteUnset(source.Label, loaded.Unset)
	return err
}

func (p *Plan) noteUnset(file string, names []string) {
	if len(names) > 0 {
		p.Box.Host.Report.Note("%s doesn't see the host's environment, so these are empty unless --env sets them: %s",
			file, strings.Join(names, ", "))
	}
}

// configSources makes a compose file of each config file's services.
func (p *Plan) configSources() (sources []*services.Source, err error) {
	byFile := map[config.Value]map[string]json.RawMessage{}
	for _, value := range p.Config.Values {
		if name, ok := strings.CutPrefix(value.Key, "services."); ok {
			file := config.Value{Layer: value.Layer, Source: value.Source}
			if byFile[file] == nil {
				byFile[file] = map[string]json.RawMessage{}
			}
			byFile[file][name] = json.RawMessage(p.Config.Config.Services[name])
		}
	}
	for _, file := range slices.SortedFunc(maps.Keys(byFile), func(a, box config.Value) int { return strings.Compare(a.Source, box.Source) }) {
		source := &services.Source{Label: file.Source, Set: fileset.Commit{Tree: p.tree}, Files: []string{filepath.Base(file.Source)}, Repository: true}
		if file.Layer == config.User {
			source.Set, source.Repository = fileset.Folder{Path: filepath.Dir(file.Source)}, false
		}
		if source.Text, err = json.Marshal(map[string]map[string]json.RawMessage{"services": byFile[file]}); err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	return sources, nil
}

// extraSource confines a --compose-extra file to its folder, or to the checkout that it lies in.
func (p *Plan) extraSource(file string) (*services.Source, error) {
	host := p.Box.Host
	absolute, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(absolute))
	if err != nil || !safefs.Dir(dir).Exists(filepath.Base(absolute)) {
		return nil, fault.New(fault.NotFound, "there is no compose file %s", file).Hint("--compose-extra takes a path on this machine")
	}
	guard, err := hostpath.NewGuard(host.Getenv, hostpath.InUse{Home: host.Home, DockerEndpoint: p.Box.Docker.Host, CredentialFiles: p.Config.Config.Credentials.Files()})
	if err != nil {
		return nil, err
	}
	folder, source := fileset.Folder{Path: dir, Check: guard.Check}, &services.Source{Label: file}
	if p.Request.AllowDangerousMount {
		folder.Check = nil
	}
	if checkout := p.Mirror.Source; checkout.Local && state.Within(dir, checkout.Location) {
		folder.Path, source.Repository = checkout.Location, true
	}
	name, _ := fileset.Resolve(folder, ".", filepath.Join(dir, filepath.Base(absolute)))
	source.Set, source.Files = folder, []string{name}
	return source, nil
}
