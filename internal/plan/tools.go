package plan

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/git"
	"foundry/internal/guest"
	"foundry/internal/image/registries"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/timing"
	"foundry/internal/toolchain"
	"foundry/internal/toolchain/versions"
)

// WithToolStore calls use with the tools for the engine's CPU. Of box it needs only Host, Storage and
// Settings.Gateway.
func WithToolStore(ctx context.Context, box *record.Sandbox, use func(*toolchain.Store) error) error {
	facts, err := box.EngineFacts(ctx)
	if err != nil {
		return err
	}
	store := newToolStore(box, facts)
	return errors.Join(use(store), store.Close())
}

func newToolStore(box *record.Sandbox, engine backend.Facts) *toolchain.Store {
	return &toolchain.Store{
		Home: box.Host.Home, Arch: engine.Arch, Report: box.Host.Report,
		Installer: &toolInstaller{box: box, engine: engine},
	}
}

// ToolsMount shows a container the whole store, so that it sees a tool that is fetched later too.
func ToolsMount(box *record.Sandbox, engine backend.Facts) backend.Mount {
	if box.InVolumes() {
		return volumeMount(storeVolume(box, toolsVolume), toolchain.GuestDir, readOnly)
	}
	// A dry run may have found no engine.
	root := toolchain.Root(box.Host.Home, cmp.Or(engine.Arch, runtime.GOARCH))
	return ownMount(engine, root, toolchain.GuestDir, readOnly)
}

// RestoreTools makes the store's folder, and fetches those of the sandbox's tools that have been removed from it. A
// sandbox's work matters more than its tools, so one that can't be had is only a warning.
func RestoreTools(ctx context.Context, box *record.Sandbox) error {
	return WithToolStore(ctx, box, func(store *toolchain.Store) error {
		if err := safefs.Dir(store.Root()).Make(0o755); err != nil {
			return err
		}
		for _, tool := range toolchain.OnPath(box.Settings.Tools) {
			if err := store.Ensure(ctx, tool); ctx.Err() != nil {
				return context.Cause(ctx)
			} else if err != nil {
				box.Host.Report.Warn("%s goes without %s until its next start: %v", box.Name, tool, err)
			}
		}
		return nil
	})
}

// InspectTools returns which of the named tools the sandbox's image has, and its C library.
func InspectTools(ctx context.Context, box *record.Sandbox, names ...string) (toolchain.Offer, error) {
	return inspectTools(ctx, box, box.Settings.ImageID, names)
}

func inspectTools(ctx context.Context, box *record.Sandbox, imageID string, names []string) (toolchain.Offer, error) {
	bare := func(use func(context.Context, toolchain.Runner) error) error {
		return withOfflineHelper(ctx, box, bareContainer(imageID), func(ctx context.Context, c *guest.Client) error {
			return use(ctx, c)
		})
	}
	return toolchain.Inspect(ctx, box.Host.Home, imageID, bare, names...)
}

// wantedTools are those that a commit and the config ask for. tree may be nil.
type wantedTools struct {
	tree       *git.Tree
	configured config.Tools
	// store keeps what it has returned from being pruned, until the record names it.
	store *toolchain.Store
}

// requests lists them. The config wins.
func (t wantedTools) requests(ctx context.Context, box *record.Sandbox) (requests []versions.Request, err error) {
	if t.tree != nil {
		if requests, err = versions.Read(ctx, t.tree, box.Settings.Workdir, box.Host.Report); err != nil {
			return nil, err
		}
	}
	var unwanted []string
	for _, name := range slices.Sorted(maps.Keys(t.configured)) {
		request, err := t.configured.Request(name)
		if err != nil {
			return nil, err
		}
		request.File = "the config"
		requests = slices.DeleteFunc(requests, func(other versions.Request) bool { return other.Tool == request.Tool })
		if t.configured[name] == config.NoTool {
			unwanted = append(unwanted, request.Tool)
		} else {
			requests = append(requests, request)
		}
	}
	isUnwanted := func(request versions.Request) bool { return slices.Contains(unwanted, request.Tool) }
	return slices.DeleteFunc(toolchain.Complete(requests), isUnwanted), nil
}

// add puts the tools that are asked for into the settings, and fetches those that the image and the store lack.
func (t wantedTools) add(ctx context.Context, box *record.Sandbox) error {
	defer timing.Step(ctx, "get the tools")()
	requests, err := t.requests(ctx, box)
	if err != nil || len(requests) == 0 {
		return err
	}
	offer, err := InspectTools(ctx, box, toolchain.Questions(requests)...)
	if err != nil {
		return warnOfTools(ctx, box, "the sandbox gets only its image's tools", err)
	}
	s := &box.Settings
	tools, err := t.store.Resolve(ctx, requests, offer)
	s.Tools = append(s.Tools, tools...)
	for name, value := range offer.Environment(tools) {
		if _, chosen := s.Env[name]; !chosen {
			s.Env[name] = value
		}
	}
	return err
}

// preview lists the tools that are asked for, as a dry run can't look into the image.
func (t wantedTools) preview(ctx context.Context, box *record.Sandbox) error {
	requests, err := t.requests(ctx, box)
	for _, request := range requests {
		asked := toolchain.Tool{Name: request.Tool, Version: request.Version.String(), From: request.File}
		box.Settings.Tools = append(box.Settings.Tools, asked)
	}
	return err
}

// toolRegistries returns the registries that the sandbox's tools from the store use unless they are told otherwise.
func toolRegistries(ctx context.Context, box *record.Sandbox, r Runtime) (found []registries.Registry, err error) {
	kinds := map[string][]registries.Kind{"go": {"go", "go-sum"}, "nodejs": {"npm"}, "yarn": {"yarn"}}
	tools, installer := toolchain.OnPath(box.Settings.Tools), &toolInstaller{box: box, engine: r.Engine}
	for _, tool := range tools {
		if kinds[tool.Package] == nil {
			continue
		}
		// Each is asked by itself, so that its answer is kept for any sandbox that has it.
		asked := slices.DeleteFunc(slices.Clone(tools), func(other toolchain.Tool) bool {
			return other != tool && (tool.Source != toolchain.FromNPM || other.Package != "nodejs")
		})
		all, err := installer.inImage(ctx, asked)
		if err != nil {
			return found, warnOfTools(ctx, box, "the registry of "+tool.Name+" may be refused", err)
		}
		isOthers := func(of registries.Registry) bool { return !slices.Contains(kinds[tool.Package], of.Kind) }
		found = append(found, slices.DeleteFunc(all, isOthers)...)
	}
	return found, nil
}

// warnOfTools turns a failure into a warning, since `new` works without tools.
func warnOfTools(ctx context.Context, box *record.Sandbox, result string, err error) error {
	if ctx.Err() == nil {
		box.Host.Report.Warn("%s: %v", result, err)
	}
	return context.Cause(ctx)
}
