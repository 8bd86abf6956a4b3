package features

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"foundry/internal/project/fileset"
)

// feature is a Feature with one choice of options.
type feature struct {
	request Request
	from    reference
	// digest is that of its content.
	digest string
	files  files
	metadata
	needs []*feature
	// wantedBy is the recipe's request that has first led to it.
	wantedBy string
}

// Error says why a Feature can't be had.
type Error struct {
	// Ref names it as the recipe, or the Feature that depends on it, does.
	Ref string
	Err error
}

func (e Error) Error() string { return fmt.Sprintf("the Feature %.200s: %v", e.Ref, e.Err) }

func (e Error) Unwrap() error { return e.Err }

// graph is the Features of a recipe, with all that they depend on.
type graph struct {
	recipe Recipe
	repo   fileset.Set
	// source is nil to look into local Features only.
	source *Source
	left   room

	all []*feature
	// byRequest also has the requests that turned out to mean the same Feature.
	byRequest map[string]*feature
	// pins has each Feature that was fetched.
	pins map[string]Pin
}

func newGraph(recipe Recipe, repo fileset.Set, source *Source) *graph {
	return &graph{
		recipe: recipe, repo: repo, source: source, left: room{maxUnpacked, maxFiles},
		byRequest: map[string]*feature{}, pins: map[string]Pin{},
	}
}

// addAll adds the Features that parent depends on, or with nil those of the recipe.
func (g *graph) addAll(ctx context.Context, requests []Request, parent *feature) (added []*feature, err error) {
	for _, request := range requests {
		found, err := g.add(ctx, request, parent)
		if err != nil {
			return nil, Error{request.Ref, err}
		}
		added = append(added, found)
	}
	return added, nil
}

func (g *graph) add(ctx context.Context, request Request, parent *feature) (_ *feature, err error) {
	f := &feature{request: request, wantedBy: request.Ref}
	if parent != nil {
		f.wantedBy = parent.wantedBy
	}
	if f.from, err = parseReference(request.Ref, g.recipe.Dir); err != nil {
		return nil, err
	}
	if f.from.folder != "" && parent != nil && parent.from.folder == "" {
		return nil, errors.New("only a local Feature may depend on a local one")
	}
	if known := g.byRequest[request.String()]; known != nil {
		return known, nil
	}
	if len(g.byRequest) == maxFeatures {
		return nil, fmt.Errorf("there are more than %d Features", maxFeatures)
	}
	if err := g.load(ctx, f); err != nil {
		return nil, err
	}
	for _, other := range g.all {
		if f.digest != "" && other.digest == f.digest && maps.Equal(other.request.Options, request.Options) {
			g.byRequest[request.String()] = other
			return other, nil
		}
	}
	g.all, g.byRequest[request.String()] = append(g.all, f), f
	f.needs, err = g.addAll(ctx, f.DependsOn, f)
	return f, err
}

func (g *graph) load(ctx context.Context, f *feature) (err error) {
	switch ref := f.request.Ref; {
	case f.from.folder != "":
		f.files, err = readFolder(ctx, g.repo, f.from.folder, &g.left)
		f.digest = f.from.folder + " " + f.files.digest()
	case g.source == nil:
		return nil
	default:
		var archive []byte
		pinned := cmp.Or(g.pins[ref], g.recipe.Lock[ref]).Integrity
		if archive, f.digest, err = g.source.fetch(ctx, f.from, pinned); err == nil {
			g.pins[ref] = Pin{f.digest}
			f.files, err = readArchive(archive, &g.left)
		}
	}
	if err != nil {
		return err
	}
	for _, name := range []string{metadataFile, "install.sh"} {
		if _, found := f.files[name]; !found {
			return fmt.Errorf("it has no %s", name)
		}
	}
	if err := f.read(f.files[metadataFile].content); err != nil {
		return fmt.Errorf("%s: %w", metadataFile, err)
	}
	// Unlike one that asks for a capability, mostly for a debugger, such a Feature is of no use without.
	if g.source != nil && string(f.Privileged) == "true" {
		return errors.New("it needs a privileged container, which a sandbox never is")
	}
	return nil
}
