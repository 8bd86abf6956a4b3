package project

import (
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/project/fileset"
	"foundry/internal/project/services"
	"foundry/internal/safefs"
	"foundry/state"
)

// configSources makes a compose file of each config file's services.
func configSources(in Input) (sources []*services.Source, err error) {
	type definitions = map[string]json.RawMessage
	byFile := map[config.Value]definitions{}
	for _, value := range in.Config.Values {
		if name, ok := strings.CutPrefix(value.Key, "services."); ok {
			file := config.Value{Layer: value.Layer, Source: value.Source}
			if byFile[file] == nil {
				byFile[file] = definitions{}
			}
			byFile[file][name] = json.RawMessage(in.Config.Config.Services[name])
		}
	}
	byPath := func(a, b config.Value) int { return strings.Compare(a.Source, b.Source) }
	for _, file := range slices.SortedFunc(maps.Keys(byFile), byPath) {
		source := &services.Source{Label: file.Source, Files: []string{filepath.Base(file.Source)}}
		if file.Layer == config.User {
			source.Set = fileset.Folder{Path: filepath.Dir(file.Source)}
		} else {
			source.Set, source.Files, source.Repository = fileset.Commit{Tree: in.Tree}, []string{file.Source}, true
		}
		if source.Text, err = json.Marshal(map[string]definitions{"services": byFile[file]}); err != nil {
			return nil, err
		}
		sources = append(sources, source)
	}
	return sources, nil
}

// extraSource confines a --compose-extra file to its folder, or to the checkout that it lies in.
func extraSource(in Input, file string) (*services.Source, error) {
	absolute, err := filepath.Abs(file)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(absolute))
	if err != nil || !safefs.Dir(dir).Exists(filepath.Base(absolute)) {
		return nil, fault.New(fault.NotFound, "there is no compose file %s", file).
			Hint("--compose-extra takes a path on this machine")
	}
	folder := fileset.Folder{Path: dir, Check: in.CheckPath}
	inCheckout := in.Source.Local && state.Within(dir, in.Source.Location)
	if inCheckout {
		folder.Path = in.Source.Location
	}
	name, _ := fileset.Resolve(folder, ".", filepath.Join(dir, filepath.Base(absolute)))
	return &services.Source{Label: file, Set: folder, Files: []string{name}, Repository: inCheckout}, nil
}

// loadFromCheckout loads a compose file that lies in the user's checkout. The repository may
// have written it, so the files that are the user's alone, such as .env, wait for trust.
func loadFromCheckout(
	ctx context.Context, in Input, source *services.Source, checkout fileset.Folder,
) (_ services.Loaded, err error) {
	if source.Text, err = fileset.ReadText(ctx, checkout, source.Files[0]); err != nil {
		return services.Loaded{}, fault.New(fault.Config, "%w", err)
	}
	selection := fileset.Selection{Tracked: true}
	tracked, err := fileset.Has(selection.Of(ctx, checkout), source.Files[0])
	if err != nil {
		return services.Loaded{}, err
	}
	// A repository decides what git ignores, so its own file gets no untracked one at all.
	selection.Untracked, selection.Include = !tracked, in.Config.Config.Include
	readable := selection.Of(ctx, checkout)

	// Loading changes nothing, so a load with every file can tell what there is to trust.
	whole, watched := *source, fileset.Watch(readable)
	whole.Set, whole.Included = watched, nil
	loaded, loadErr := services.Load(ctx, &whole, in.Env)
	if private, digest := watched.Asked(); len(private) > 0 && ctx.Err() == nil {
		if at := slices.Index(private, "."); at >= 0 {
			private[at] = "all in the checkout"
		}
		item := NewItem(source.Label, "files that git doesn't track", strings.Join(private, ", "))
		item.Content = slices.Concat(digest, source.Text)
		if allowed, err := in.allows(item, "which are left out"); err != nil {
			return services.Loaded{}, err
		} else if allowed {
			return loaded, loadErr
		}
	}
	source.Set = readable
	return services.Load(ctx, source, in.Env)
}
