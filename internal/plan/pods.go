package plan

import (
	"context"

	"foundry/internal/backend"
	"foundry/internal/record"
)

// withPodCopies is withCopies for a pod. A volume there never has the image's files, but can stand for a single file.
// The copies that the main container gets are read-only.
func withPodCopies(ctx context.Context, c backend.Container, readOnly bool, tmpfs ...string) backend.Container {
	volumes, folders := splitMounts(true, c.Mounts, false, tmpfs)
	for _, folder := range folders {
		folder.mount.ReadOnly = readOnly
	}
	return withFolders(ctx, c, fileOwner{}, volumes, folders)
}

// storeVolume names a volume of the tool store. Pods on different nodes can't share one, so on a cluster each sandbox
// has its own, and a helper that belongs to none has an empty one.
func storeVolume(box *record.Sandbox, name string) string {
	switch {
	case !box.Docker.OnCluster():
		return cacheVolume(box.Host, name)
	case box.ID == "" || name == indexVolume:
		return ""
	}
	return box.ProjectName() + "_" + name
}

// sendToPod gives a sandbox's pod, if it has one, more of its read-only files.
func sendToPod(ctx context.Context, box *record.Sandbox, upload backend.Upload) error {
	engine, err := box.Engine(ctx)
	if err != nil {
		return err
	}
	uploader, err := backend.As[backend.Uploader](engine)
	if err != nil {
		return err
	}
	return uploader.Upload(ctx, box.Container(), upload)
}

// makePodVolumes is MakeVolumes on a cluster, where the first pod to mount a volume makes it its user's.
func makePodVolumes(ctx context.Context, box *record.Sandbox) error {
	engine, err := box.Engine(ctx)
	if err != nil {
		return err
	}
	spec := EmptySpec(box)
	spec.Volumes = append(sourcesOf(WorkVolumes(box)), storeVolume(box, toolsVolume))
	return engine.Apply(ctx, spec)
}
