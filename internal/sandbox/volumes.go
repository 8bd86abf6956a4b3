package sandbox

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/fileops"
	"foundry/internal/files"
	"foundry/internal/guest"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/saved"
	"foundry/worktree"
)

// Volumes is record.Host's way to the volumes of a sandbox.
func Volumes(box *record.Sandbox) files.Engine { return volumes{box} }

type volumes struct{ box *record.Sandbox }

func (v volumes) MakeVolumes(ctx context.Context) error { return plan.MakeVolumes(ctx, v.box) }
func (v volumes) Reader() fileops.Guest                 { return FilesGuest(v.box) }
func (v volumes) Helper() files.Helper                  { return Git{v.box, plan.VolumesHelper(v.box, true)} }

// FileOp implements fileops.Guest.
func (g Git) FileOp(ctx context.Context, name string, inputs []fileops.Input, output, result io.Writer) error {
	return g.client.FileOp(ctx, name, inputs, output, result)
}

// CopyIn implements files.Helper.
func (g Git) CopyIn(ctx context.Context, to guest.Destination, pack func(io.Writer) error) error {
	return g.client.CopyIn(ctx, to, pack)
}

// LookIfRunning brings the host's copy of the refs of a sandbox in volumes up to date, if that needs no helper.
func LookIfRunning(ctx context.Context, box *record.Sandbox) error {
	if !box.InVolumes() {
		return nil
	}
	ctx, cancel := record.AnswerWithin(ctx, box, 5*time.Second)
	defer cancel()
	client := Guest(box)
	err := worktree.Look(ctx, box.Checkout(), client)
	return errors.Join(fault.OnlyIf(!errors.Is(err, backend.ErrNotRunning), err), client.Close())
}

// OutOfReach reports whether err says that the volumes of a sandbox can't be asked, since its engine gives no answer.
func OutOfReach(box *record.Sandbox, err error) bool {
	if err == nil || !box.InVolumes() {
		return false
	}
	code := fault.CodeOf(err)
	return code == fault.Engine || code == record.CodeOtherEngine || errors.Is(err, guest.ErrNoAnswer)
}

// seedBesideStart lets the container start while its volumes are filled, since no program of the image runs before the
// set-up. The gateway has to know the submodules, and a volume inside the workspace needs its folder, so those wait.
func seedBesideStart(p *plan.Plan, steps []step) []step {
	tree, _ := p.Pristine()
	if !p.Box.InVolumes() || len(tree.Gitlinks()) > 0 || len(p.Box.Settings.Project.Volumes) > 0 {
		return steps
	}
	steps = slices.Clone(steps)
	for i, s := range steps {
		switch s.name {
		case stepIsolation:
			steps[i].after = []stepName{stepContainer}
		case stepSubmodules:
			steps[i].do = func(context.Context, *launch) error { return nil }
		case stepSetUp:
			steps[i].after = append(slices.Clip(s.after), stepInstall)
		}
	}
	return steps
}

// readyToSave makes sure that the trash can take the files of a sandbox in volumes. lastSynced says that the last
// commit which the host has must stand in for them. engine is nil if it can't be asked.
func readyToSave(
	ctx context.Context, box *record.Sandbox, engine backend.Backend, options DestroyOptions,
) (lastSynced bool, err error) {
	switch {
	case options.Purge:
		return false, nil
	case !box.InVolumes() && worktree.HasCopyOfRefs(box.Checkout()):
		const lost = "the settings of %s are lost, so its volumes can't be saved"
		return false, fault.New(saved.CodeNotSaved, lost, box.Name).
			Hint("the engine's own tools can copy your work out of them; --purge then removes them")
	case !box.InVolumes():
		return false, nil
	case engine == nil && !options.LastSynced:
		return false, fault.New(saved.CodeNotSaved, "the files of %s are in its engine's volumes, and can't be saved "+
			"without it", box.Name).
			Hint("if they are gone for good, add --last-synced: the trash then takes its last synced commit and its " +
				"checkpoints")
	case engine == nil:
		return true, nil
	}
	found, err := engine.List(ctx, box.Owner(), backend.KindVolume)
	if err != nil {
		return false, err
	}
	gone := slices.DeleteFunc(plan.WorkVolumes(box), func(mount backend.Mount) bool {
		return slices.ContainsFunc(found, func(volume backend.Resource) bool { return volume.Name == mount.Source })
	})
	switch len(gone) {
	case 0:
		return false, nil
	case len(plan.WorkVolumes(box)):
		return true, checkNotHeldByPod(ctx, box)
	}
	box.Host.Report.Warn("the volume %s is gone, so the trash takes what the others hold", gone[0].Source)
	return false, plan.MakeVolumes(ctx, box)
}

// checkNotHeldByPod is for a sandbox whose volumes are not listed. A claim that somebody has deleted keeps its files
// for as long as its pod runs.
func checkNotHeldByPod(ctx context.Context, box *record.Sandbox) error {
	if !box.Docker.OnCluster() {
		return nil
	}
	pod, err := ContainerState(ctx, box)
	if err != nil || !pod.Running {
		return err
	}
	return fault.New(saved.CodeNotSaved, "the claim of %s has been deleted, so its files go with its pod", box.Name).
		Hint("commit the work there, or copy it out with `foundry cp`; then `foundry stop %s`, and try again", box.Name)
}

// storageForRestore follows the user's config. Where that leaves the choice, or is broken, a sandbox that had volumes
// keeps them.
func storageForRestore(box *record.Sandbox) (config.Files, error) {
	cfg, err := box.Host.UserConfig()
	if err != nil || cfg.Files == "" && box.InVolumes() {
		return box.Storage, nil //nolint:nilerr // The start reports a broken config.
	}
	storage, err := plan.ChooseFiles(box.Host, box.Docker.Endpoint)
	if mounts := box.Settings.Mounts; err == nil && storage == config.VolumeFiles && len(mounts) > 0 {
		const mounted = "%s mounts %s, so it can't be restored into volumes"
		err = fault.New(plan.CodeInVolumes, mounted, box.Name, mounts[0].Source).
			Hint("restore it with `files: shared`; `foundry rebuild %s --forget mount` then drops its mounts", box.Name)
	}
	return storage, err
}

// obtainHelperImage gets the image whose helper fills the volumes. It may be new to the engine.
func obtainHelperImage(ctx context.Context, box *record.Sandbox) error {
	if !box.InVolumes() {
		return nil
	}
	cfg, err := box.Host.UserConfig()
	if err == nil {
		_, err = plan.PrepareRuntime(ctx, box, cfg)
	}
	return err
}
