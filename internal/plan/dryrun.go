package plan

import (
	"context"
	"errors"
	"time"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/hostpath"
	"foundry/internal/image"
	"foundry/internal/record"
)

// Preview is what `new --dry-run` shows.
type Preview struct {
	record.Info
	Mounts  []hostpath.Mount    `json:"mounts"`
	Copies  []hostpath.CopySpec `json:"copies"`
	Compose string              `json:"compose"`
}

// DryRun works out the sandbox that a request asks for, and changes nothing.
func DryRun(ctx context.Context, host *record.Host, request Request) (Preview, error) {
	p, err := begin(ctx, host, request)
	if err != nil {
		return Preview{}, err
	}
	box := p.Box
	engine, err := box.Engine(ctx)
	if p.Runtime.Engine.Endpoint = box.Docker.Endpoint; box.Docker.OnCluster() {
		engine = nil // Manifests don't depend on what the cluster says.
	} else if err != nil {
		host.Report.Warn("%v, so the subnet may differ", err)
	}
	if err := p.readRepository(ctx, engine, p.base.peek); err != nil {
		return Preview{}, err
	}
	if p.base.tree == nil {
		const unread = "the repository is not fetched yet, so its own %s is not part of this plan"
		host.Report.Note(unread, config.ProjectFile)
	}
	for nth := 1; request.Name == "" && (nth == 1 || host.HasFolder(box.Name)); nth++ {
		box.Name = record.DefaultName(box.Source.Name, box.Branch, nth)
	}
	box.ID, box.CreatedAt = record.NewID(), time.Now().UTC()
	if box.Settings.Image == "" {
		if box.Settings.Image, err = image.DefaultName(p.Config.Build); err != nil {
			return Preview{}, err
		}
	}
	if box.Subnet, err = FreeSubnet(ctx, box, engine, nil); err != nil {
		return Preview{}, err
	}
	if err := p.tools.preview(ctx, box); err != nil {
		return Preview{}, err
	}
	p.Runtime.relay, p.Runtime.image = host.Home.Cache("relay"), image.UsualFacts()
	if err := p.resolveEnv(func() (backend.ImageConfig, error) { return backend.ImageConfig{}, nil }); err != nil {
		return Preview{}, err
	}
	if box.Docker.OnCluster() && p.Config.Kubernetes.Registry == "" {
		box.Settings.WritableRoot = false
	} else if box.Settings.WritableRoot {
		// The name of the opened image depends on the id of this one.
		p.Runtime.opened = box.Settings.Image
	}
	text, err := host.Driver.Render(Spec(box, p.Runtime))
	return Preview{
		Info: box.Describe(record.Planned), Compose: string(text),
		Mounts: append([]hostpath.Mount{}, box.Settings.Mounts...), Copies: append([]hostpath.CopySpec{}, p.copies...),
	}, errors.Join(err, context.Cause(ctx))
}
