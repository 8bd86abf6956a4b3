package project

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/project/devcontainer"
	"foundry/internal/project/fileset"
	"foundry/internal/project/services"
)

const devcontainerHint = "fix it and commit, or leave it out with --no-devcontainer"

// description is all that the repository's files and the user's ask for, whether or not they will get it.
type description struct {
	spec     *devcontainer.Spec // nil without one
	services []services.Service
	choice   services.Choice

	in Input
	// included is the user's ignored files that `include` lets a repository's files read, or nil.
	included fileset.Set
}

// describe reads the files. With an error, it returns what it has read so far.
func describe(ctx context.Context, in Input) (*description, error) {
	d := &description{in: in, choice: services.Choice{Profiles: slices.Clone(in.ComposeProfiles)}}
	if globs := in.Config.Config.Include; in.Source.Local && len(globs) > 0 {
		d.included = fileset.Selection{Include: globs}.Of(ctx, fileset.Folder{Path: in.Source.Location})
	}
	if err := d.readDevcontainer(ctx); err != nil {
		if ctx.Err() != nil {
			return d, err
		}
		hint := strings.TrimPrefix(fault.HintOf(err)+"; "+devcontainerHint, "; ")
		return d, fault.New(fault.Config, "%w", err).Hint("%s", hint)
	}
	sources, err := configSources(in)
	if err != nil {
		return d, err
	}
	if at := slices.IndexFunc(sources, func(s *services.Source) bool { return !s.Repository }); at >= 0 {
		d.choice.Own = sources[at]
	}
	for _, file := range in.ComposeExtra {
		source, err := extraSource(in, file)
		if err != nil {
			return d, err
		}
		sources = append(sources, source)
	}
	for _, source := range sources {
		if err := d.readServices(ctx, source); err != nil {
			return d, err
		}
	}
	return d, nil
}

func (d *description) readDevcontainer(ctx context.Context) error {
	if d.in.NoDevcontainer {
		return nil
	}
	repo := fileset.Commit{Tree: d.in.Tree}
	files, err := devcontainer.Find(repo)
	if err != nil || len(files) == 0 {
		return err
	}
	if len(files) > 1 {
		d.in.Report.Note("of the repository's %d devcontainers, %s is used", len(files), files[0])
	}
	spec, err := devcontainer.Load(ctx, repo, files[0], d.in.variables(d.included))
	if err != nil {
		return err
	}
	d.spec = spec
	d.noteUnset(spec.File, spec.Unset)
	if len(spec.ComposeFiles) == 0 {
		return nil
	}
	label := strings.Join(spec.ComposeFiles, ", ")
	source := &services.Source{Label: label, Set: repo, Files: spec.ComposeFiles, Repository: true}
	if err := d.readServices(ctx, source); err != nil {
		return err
	}
	for _, name := range append([]string{spec.Service}, spec.RunServices...) {
		if !slices.ContainsFunc(d.services, func(s services.Service) bool { return s.Name == name }) {
			return fmt.Errorf("%s names the service %q, which %s doesn't have", spec.File, name, label)
		}
	}
	d.choice.Dev, d.choice.Only, d.choice.Within = spec.Service, spec.RunServices, source
	return nil
}

// variables are what a devcontainer's ${...} stand for. included may be nil.
func (in Input) variables(included fileset.Set) devcontainer.Variables {
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(in.Source.Key)))[:16]
	return devcontainer.Variables{Repository: in.Source.Name, ID: id, Given: in.Env, Included: included}
}

func (d *description) readServices(ctx context.Context, source *services.Source) (err error) {
	if source.Repository {
		source.Included = d.included
	}
	var loaded services.Loaded
	if checkout, onDisk := source.Set.(fileset.Folder); onDisk && source.Repository {
		loaded, err = loadFromCheckout(ctx, d.in, source, checkout)
	} else {
		loaded, err = services.Load(ctx, source, d.in.Env)
	}
	d.services = append(d.services, loaded.Services...)
	d.choice.Profiles = append(d.choice.Profiles, loaded.Profiles...)
	d.noteUnset(source.Label, loaded.Unset)
	return err
}

func (d *description) noteUnset(file string, names []string) {
	if len(names) > 0 {
		d.in.Report.Note("%s doesn't see the host's environment, so these are empty unless --env sets them: %s",
			file, strings.Join(names, ", "))
	}
}
