package plan

import (
	"context"
	"slices"
	"strings"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/project/fileset"
	"foundry/internal/project/services"
)

// includedFiles returns the checkout's ignored files that `include` brings into the sandbox, or nil.
func (p *Plan) includedFiles(ctx context.Context) fileset.Set {
	source, globs := p.Mirror.Source, p.Config.Config.Include
	if !source.Local || len(globs) == 0 {
		return nil
	}
	return fileset.Selection{Include: globs}.Of(ctx, fileset.Folder{Path: source.Location})
}

// loadFromCheckout loads a compose file that lies in the user's checkout. The repository may
// have written it, so the files that are the user's alone, such as .env, wait for trust.
func (p *Plan) loadFromCheckout(
	ctx context.Context, source *services.Source, checkout fileset.Folder,
) (services.Loaded, error) {
	var err error
	if source.Text, err = fileset.ReadText(ctx, checkout, source.Files[0]); err != nil {
		return services.Loaded{}, fault.New(fault.Config, "%w", err)
	}
	selection := fileset.Selection{Tracked: true}
	tracked, err := fileset.Has(selection.Of(ctx, checkout), source.Files[0])
	if err != nil {
		return services.Loaded{}, err
	}
	// A repository decides what git ignores, so its own file gets no untracked one at all.
	selection.Untracked, selection.Include = !tracked, p.Config.Config.Include
	open := selection.Of(ctx, checkout)

	// Loading changes nothing, so a load with every file can tell what there is to trust.
	whole, watched := *source, fileset.Watch(open)
	whole.Set, whole.Included = watched, nil
	loaded, loadErr := services.Load(ctx, &whole, p.Needs.given)
	if beyond, digest := watched.Asked(); len(beyond) > 0 && ctx.Err() == nil {
		item := privateFilesItem(source, beyond, digest)
		if trusted, err := p.trusts(item); err != nil {
			return services.Loaded{}, err
		} else if trusted {
			return loaded, loadErr
		}
		p.Box.Host.Report.Warn("%s asks for %s: %s, which are left out until you pass --trust",
			source.Label, item.Key, item.Value.Value)
	}
	source.Set = open
	return services.Load(ctx, source, p.Needs.given)
}

func privateFilesItem(source *services.Source, names []string, digest []byte) config.Item {
	if at := slices.Index(names, "."); at >= 0 {
		names[at] = "all in the checkout"
	}
	shown := config.Value{
		Key: "files that git doesn't track", Value: strings.Join(names, ", "),
		Layer: config.Project, Source: source.Label,
	}
	return config.Item{Value: shown, Content: append(digest, source.Text...), Separate: true}
}
