package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/timing"
	"foundry/state"
	"foundry/worktree"
)

// checkMounted has the guest look at a container that has just started, and has run nothing else yet. It
// makes up for what the mount of the tool store lacks.
func checkMounted(ctx context.Context, box *record.Sandbox, engine backend.Backend) error {
	defer timing.Step(ctx, "check the mounts")()
	want := guest.Mounts{
		Contents: map[string]string{path.Join(record.GuestEtc, record.IDFile): box.ID + "\n"},
		Present:  hostpath.Workspace, Writable: []string{hostpath.Workspace, hostpath.GuestHome},
	}
	files, sample := safefs.Dir(box.Checkout().Dir()), "."
	if !box.InVolumes() {
		entries, err := files.ReadDir(".")
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if entry.Name() != ".git" && utf8.ValidString(entry.Name()) {
				sample = entry.Name()
			}
		}
		want.Present = path.Join(hostpath.Workspace, sample)
		want.GitFile, want.GitLink = path.Join(hostpath.Workspace, ".git"), worktree.GuestGitFile
	}
	client := Guest(box)
	err := client.Inspector().CheckMounts(ctx, want)
	if err == nil {
		err = checkRoot(ctx, box, engine, client)
	}
	if err == nil {
		err = plan.SendTools(ctx, box, client)
	}
	switch err = errors.Join(err, client.Close()); {
	case box.InVolumes() && (errors.Is(err, guest.ErrUnseen) || errors.Is(err, guest.ErrUnwritable)):
		return fault.New(backend.CodeRefused, "the volumes of %s are not as foundry left them: %w", box.Name, err)
	case errors.Is(err, guest.ErrUnseen) && !files.Exists(sample):
		return checkMounted(ctx, box, engine) // it was deleted meanwhile
	case errors.Is(err, guest.ErrUnseen), errors.Is(err, guest.ErrUnwritable):
		return backend.Unseen(box.Docker.Endpoint, err)
	case errors.Is(err, guest.ErrExposed):
		const exposed = "%s could write the host's .git file, as /workspace/.git or as .GIT"
		err := fault.New(fault.Engine, exposed, box.Name).
			Hint("update Docker, or set FOUNDRY_HOME to a folder on a disk that tells upper from lower case")
		return errors.Join(err, engine.Stop(context.WithoutCancel(ctx), box.Container(), 0))
	}
	return err
}

// chownVolumes gives the main container's new volumes, which are root's, to its user.
func chownVolumes(ctx context.Context, box *record.Sandbox, engine backend.Facts) error {
	helper := backend.Container{
		Name: "volumes", Image: box.Settings.ImageID, User: "0:0", WorkingDir: "/", MayChown: true,
		HostUsers: engine.Remapped, Limits: backend.Limits{Memory: box.Settings.Memory, PIDs: box.Settings.PIDs},
	}
	var dirs []string
	for i, mount := range plan.VolumeMounts(box, box.Settings.Project.Volumes) {
		mount.Target, mount.ReadOnly = fmt.Sprint("/foundry/volumes/", i), false
		helper.Mounts, dirs = append(helper.Mounts, mount), append(dirs, mount.Target)
	}
	uid, gid := plan.GuestIDs(engine)
	client := plan.OfflineHelper(box, helper, box.Owner())
	if err := errors.Join(client.Chown(ctx, uid, gid, dirs...), client.Close()); err != nil {
		return fmt.Errorf("give the volumes to the sandbox's user: %w", err)
	}
	return nil
}

// checkVolumesIgnored names the volumes in which work could be mistaken for
// saved. It refuses one that the image brought unasked.
func checkVolumesIgnored(ctx context.Context, p *plan.Plan) (err error) {
	ctx, cancel := record.AnswerWithin(ctx, p.Box, record.CheckTimeout)
	defer cancel()
	box, inside := p.Box, OpenGit(p.Box)
	defer func() { err = errors.Join(err, inside.Close()) }()
	for _, volume := range box.Settings.Project.Volumes {
		rel, below := strings.CutPrefix(volume.Target, hostpath.Workspace+"/")
		if !below {
			continue
		}
		ignored := guest.Command{Args: []string{"check-ignore", "--quiet", "./" + rel + "/file"}}
		code, err := inside.Run(ctx, ignored)
		if err == nil && code != 0 {
			err = p.CheckUnignored(volume.Target)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// makeMountPoints makes what the engine would otherwise make as root, in folders that are the user's.
func makeMountPoints(ctx context.Context, box *record.Sandbox) error {
	if box.InVolumes() {
		return makeMountPointsInVolumes(ctx, box)
	}
	for _, mount := range box.Settings.Mounts {
		create := (*safefs.Root).MkdirAll
		info, err := safefs.Dir(filepath.Dir(mount.Source)).Lstat(filepath.Base(mount.Source))
		if err == nil && !info.IsDir() {
			create = ensureFile
		}
		if err := makeMountPoint(box, "mount", mount.Target, create); err != nil {
			return err
		}
	}
	for _, volume := range box.Settings.Project.Volumes {
		if err := makeMountPoint(box, "mount a volume", volume.Target, (*safefs.Root).MkdirAll); err != nil {
			return err
		}
	}
	return nil
}

func makeMountPointsInVolumes(ctx context.Context, box *record.Sandbox) (err error) {
	client := plan.VolumesHelper(box, true)
	for _, volume := range box.Settings.Project.Volumes {
		if !state.Within(volume.Target, hostpath.Workspace) && !state.Within(volume.Target, hostpath.GuestHome) {
			continue
		}
		if err = client.Folder(ctx, volume.Target).MkdirAll("."); err != nil {
			err = fmt.Errorf("mount a volume at %s: %w", volume.Target, err)
			break
		}
	}
	return errors.Join(err, client.Close())
}

func makeMountPoint(box *record.Sandbox, doing, target string, create func(*safefs.Root, string) error) error {
	onHost := map[string]string{hostpath.Workspace: box.Checkout().Dir(), hostpath.GuestHome: box.HomeDir()}
	for folder, dir := range onHost {
		if name, below := strings.CutPrefix(target, folder+"/"); below {
			if err := safefs.In(dir, func(root *safefs.Root) error { return create(root, name) }); err != nil {
				return fault.New(fault.Failed, "%s at %s: %w", doing, target, err).
					Hint("move away what is in its place, in %s", dir)
			}
		}
	}
	return nil
}

func ensureFile(root *safefs.Root, name string) error {
	info, err := root.Lstat(name)
	if err != nil {
		return root.Write(name, strings.NewReader(""), 0o644)
	}
	return fault.OnlyIf(!info.Mode().IsRegular(), fmt.Errorf("%s is not a plain file", name))
}
