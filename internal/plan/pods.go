package plan

import (
	"context"
	"path"
	"path/filepath"
	"slices"

	"foundry/internal/backend"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/toolchain"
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
// has its own, and conda-forge's index goes with the helper that has fetched it.
func storeVolume(box *record.Sandbox, name string) string {
	switch {
	case !box.Docker.OnCluster():
		return cacheVolume(box.Host, name)
	case box.ID == "" || name == indexVolume:
		return ""
	}
	return box.ProjectName() + "_" + name
}

// helperTools gives a helper that belongs to no sandbox the tools that it needs, and other entries of the store. On a
// cluster it gets copies of just those.
func helperTools(box *record.Sandbox, engine backend.Facts, tools []toolchain.Tool, others ...string) []backend.Mount {
	if !box.Docker.OnCluster() {
		return []backend.Mount{ToolsMount(box, engine)}
	}
	for _, tool := range tools {
		others = append(others, tool.Entry())
	}
	var mounts []backend.Mount
	for _, entry := range slices.Compact(slices.Sorted(slices.Values(others))) {
		// RestoreTools has warned of those that the host lacks.
		if dir := filepath.Join(toolchain.Root(box.Host.Home, engine.Arch), entry); safefs.Exists(dir) {
			mounts = append(mounts, ownMount(engine, dir, path.Join(toolchain.GuestDir, entry), readOnly))
		}
	}
	return mounts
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
