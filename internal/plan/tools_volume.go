package plan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"time"

	"foundry/internal/backend"
	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/timing"
	"foundry/internal/toolchain"
	"foundry/state"
)

// The cache volumes. The host's tool store stays the original, of which an engine gets the entries that are used there.
const toolsVolume, indexVolume = "tools", "tool-index"

const sendToolsTimeout = time.Hour

// IsCacheVolume reports whether a resource is one of the volumes that a home's sandboxes share.
func IsCacheVolume(host *record.Host, resource backend.Resource) bool {
	return resource.Name == cacheVolume(host, toolsVolume) || resource.Name == cacheVolume(host, indexVolume)
}

// SendTools gives the engine of a running sandbox that is InVolumes the stored tools that it lacks: the sandbox's own,
// and newer versions of the added programs that were used there. One that can't be sent is only a warning.
func SendTools(ctx context.Context, box *record.Sandbox, inside *guest.Client) error {
	if !box.InVolumes() {
		return nil
	}
	err := WithToolStore(ctx, box, func(store *toolchain.Store) error {
		there, programs := inside.Folder(ctx, toolchain.GuestDir), toolchain.Programs{Root: store.Root()}
		links, err := there.ReadDir(toolchain.ProgramsFolder)
		if err = safefs.IgnoreMissing(err); err != nil {
			return err
		}
		wanted := slices.DeleteFunc(toolchain.OnPath(box.Settings.Tools), func(tool toolchain.Tool) bool {
			return there.Exists(tool.Entry())
		})
		wanted = append(wanted, programs.NewerThan(links)...)
		return errors.Join(there.Err(), sendTools(ctx, box, store, wanted))
	})
	if err != nil {
		return warnOfTools(ctx, box, box.Name+" may lack tools until its next start", err)
	}
	return nil
}

// sendTools copies tools of the host's store to the engine's, where each appears whole, and then the programs' links.
// A link that leads nowhere there makes a sandbox ask for its program.
func sendTools(ctx context.Context, box *record.Sandbox, store *toolchain.Store, tools []toolchain.Tool) error {
	// RestoreTools has warned of those that the host lacks.
	tools = slices.DeleteFunc(slices.Clone(tools), func(t toolchain.Tool) bool { return !safefs.Exists(store.Dir(t)) })
	if !box.InVolumes() || len(tools) == 0 || storeVolume(box, toolsVolume) == "" {
		return nil
	}
	defer timing.Step(ctx, "send the tools")()
	facts, err := box.EngineFacts(ctx)
	if err != nil {
		return err
	}
	// Every sandbox gets what this helper writes, so its image is no repository's.
	installer := &toolInstaller{box: box, engine: facts}
	imageID, lock := box.Docker.Cluster.InitImage, box.ID
	if !box.Docker.OnCluster() {
		if imageID, err = installer.image(ctx); err != nil {
			return err
		}
		lock = store.Arch
	}
	helper := installer.container(imageID)
	helper.Name = "tools"
	addCacheVolume(&helper, box, toolsVolume, toolchain.GuestDir, facts)
	waiting := box.Host.Report.Waiting("another foundry that is copying tools to the engine")
	return state.WithLock(ctx, box.Host.Home.Lock("tool-volume", lock), waiting, func() error {
		return withHelperFor(ctx, box, helper, sendToolsTimeout, func(ctx context.Context, c *guest.Client) error {
			return copyTools(ctx, c, store, tools, box.Docker.OnCluster())
		})
	})
}

func copyTools(
	ctx context.Context, client *guest.Client, store *toolchain.Store, tools []toolchain.Tool, toPod bool,
) error {
	step := "Copying %s to the engine, once"
	if toPod {
		step = "Copying %s to the sandbox"
	}
	send := func(name string) error {
		parent, base := path.Split(path.Join(toolchain.GuestDir, name))
		to := guest.Destination{Path: []byte(parent), Name: []byte(base), KeepTimes: true}
		from := filepath.Join(store.Root(), name)
		return client.CopyIn(ctx, to, func(stream io.Writer) error { return guest.Pack(stream, from) })
	}
	there := client.Folder(ctx, toolchain.GuestDir)
	for _, tool := range tools {
		if there.Exists(tool.Entry()) {
			continue
		}
		store.Report.Step(step, tool)
		if err := send(tool.Entry()); err != nil {
			return fmt.Errorf("copy %s to the engine: %w", tool, err)
		}
	}
	if err := there.Err(); err != nil || !safefs.Dir(store.Root()).Exists(toolchain.ProgramsFolder) {
		return err
	}
	return send(toolchain.ProgramsFolder)
}

// addCacheVolume lets a helper that runs as the sandboxes' user write one of the home's volumes.
func addCacheVolume(helper *backend.Container, box *record.Sandbox, name, target string, engine backend.Facts) {
	helper.Mounts = append(helper.Mounts, volumeMount(storeVolume(box, name), target, writable))
	helper.Uploads = append(helper.Uploads, userOf(engine).folder(target))
}

// copyHelperFiles returns a helper that needs no folder of the host's, and makes the cache volumes that it mounts.
func copyHelperFiles(
	ctx context.Context, box *record.Sandbox, engine backend.Backend, helper backend.Container,
) (backend.Container, error) {
	if box.Docker.OnCluster() {
		return withPodCopies(ctx, helper, writable), nil
	}
	var user fileOwner
	if _, err := fmt.Sscanf(helper.User, "%d:%d", &user.uid, &user.gid); err != nil {
		return helper, fmt.Errorf("the user %q of a helper: %w", helper.User, err)
	}
	caches := backend.Spec{Name: "foundry", Owner: box.Host.Owner()}
	for _, name := range []string{toolsVolume, indexVolume} {
		if volume := cacheVolume(box.Host, name); slices.Contains(sourcesOf(helper.Mounts), volume) {
			caches.SharedVolumes = append(caches.SharedVolumes, volume)
		}
	}
	return withCopies(ctx, helper, user, helper.WritableRoot), engine.Apply(ctx, caches)
}
