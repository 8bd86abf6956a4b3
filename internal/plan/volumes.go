package plan

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/worktree"
)

// WorkVolumes hold the work of a sandbox that is InVolumes.
func WorkVolumes(box *record.Sandbox) []backend.Mount {
	mount := func(name, target string, readOnly bool) backend.Mount {
		return volumeMount(box.ProjectName()+"_"+name, target, readOnly)
	}
	return []backend.Mount{
		mount("workspace", hostpath.Workspace, writable), mount("git", worktree.GuestGitDir, writable),
		mount("objects", worktree.GuestObjects, readOnly), mount("home", hostpath.GuestHome, writable),
	}
}

func volumeMount(name, target string, readOnly bool) backend.Mount {
	return backend.Mount{Source: name, Target: target, ReadOnly: readOnly, Volume: true, NoCopy: true}
}

// cacheVolume is the name of a volume that all of a home's sandboxes on one engine share.
func cacheVolume(host *record.Host, name string) string {
	return "foundry-" + name + "-" + host.Home.ID()
}

func sourcesOf(mounts []backend.Mount) (names []string) {
	for _, mount := range mounts {
		names = append(names, mount.Source)
	}
	return names
}

// MakeVolumes makes those of the WorkVolumes and of the tool store's that are missing, for the sandbox's user.
func MakeVolumes(ctx context.Context, box *record.Sandbox) error {
	facts, err := box.EngineFacts(ctx)
	if err != nil {
		return err
	}
	if box.Docker.OnCluster() {
		return makePodVolumes(ctx, box)
	}
	spec, user := EmptySpec(box), userOf(facts)
	spec.Volumes, spec.SharedVolumes = sourcesOf(WorkVolumes(box)), []string{ToolsMount(box, facts).Source}
	var through backend.Container
	for _, name := range slices.Concat(spec.Volumes, spec.SharedVolumes) {
		// Podman fills a volume from the image that first mounts it, and no image has anything here.
		dir := "/" + rand.Text()
		through.Mounts = append(through.Mounts, volumeMount(name, dir, writable))
		through.Uploads = append(through.Uploads, user.folder(dir))
	}
	return fill(ctx, box, spec, user, through)
}

// fill makes a spec's volumes, and writes to them through a container of the sandbox's image that never starts.
func fill(ctx context.Context, box *record.Sandbox, spec backend.Spec, as fileOwner, through backend.Container) error {
	engine, err := box.Engine(ctx)
	if err != nil {
		return err
	}
	filler, err := backend.As[backend.Filler](engine)
	if err != nil {
		return err
	}
	if err := engine.Apply(ctx, spec); err != nil {
		return err
	}
	// Podman gives all that is copied to the container's user.
	through.Name, through.Image, through.User = "fill", box.Settings.ImageID, as.String()
	through.WorkingDir, through.Entrypoint, through.Accept = "/", []string{record.GuestRelay}, Accepted(box)
	return filler.Fill(ctx, through, box.Owner())
}

// CheckVolumes fails with fault.NotFound if one of the WorkVolumes is gone. The engine would mount an empty one.
func CheckVolumes(ctx context.Context, box *record.Sandbox) error {
	engine, err := box.VerifiedEngine(ctx)
	if err != nil {
		return err
	}
	found, err := engine.List(ctx, box.Owner(), backend.KindVolume)
	if err != nil {
		return err
	}
	for _, name := range sourcesOf(WorkVolumes(box)) {
		if !slices.ContainsFunc(found, func(volume backend.Resource) bool { return volume.Name == name }) {
			return fault.New(fault.NotFound, "its volume %s is gone", name).
				Hint("`foundry destroy %[1]s && foundry restore %[1]s` makes it again from what is left", box.Name)
		}
	}
	return nil
}

// VolumesHelper returns a client whose first call starts an offline helper on the WorkVolumes, as the sandbox's user,
// and whose Close removes it.
func VolumesHelper(box *record.Sandbox, mayWrite bool) *guest.Client {
	return &guest.Client{Connect: func(ctx context.Context) (io.ReadWriteCloser, error) {
		return StartWorkspaceHelper(ctx, box, func(backend.Mount) bool { return mayWrite })
	}}
}

// StartWorkspaceHelper starts an offline WorkspaceContainer, and returns the stream to its guest.
func StartWorkspaceHelper(
	ctx context.Context, box *record.Sandbox, mayWrite func(backend.Mount) bool,
) (io.ReadWriteCloser, error) {
	facts, err := box.EngineFacts(ctx)
	if err != nil {
		return nil, err
	}
	if box.InVolumes() {
		err = CheckVolumes(ctx, box)
	} else {
		// The engine would mount the read-only .git file wherever a changed .git leads.
		err = box.Checkout().CheckGitFile()
	}
	if err != nil {
		return nil, err
	}
	helper := WorkspaceContainer(box, "helper", box.Settings.ImageID, facts)
	for i, mount := range helper.Mounts {
		helper.Mounts[i].ReadOnly = !mayWrite(mount)
	}
	helper.Env = map[string]string{"HOME": "/tmp"}
	return StartOfflineHelper(ctx, box, helper, box.Owner())
}

// ownVolume names the volume that stands for foundry's own files at a folder of the main container.
func ownVolume(box *record.Sandbox, dir string) string {
	if dir == guestOwn {
		return box.ProjectName() + "_foundry"
	}
	// It has the image's files too, and a rebuild may bring another image.
	return fmt.Sprintf("%s_system-%.4x", box.ProjectName(), sha256.Sum256([]byte(box.Settings.ImageID+dir)))
}

// withOwnVolumes replaces the main container's mounts of the host's files by read-only volumes, and returns those.
func withOwnVolumes(box *record.Sandbox, mounts []backend.Mount) (all []backend.Mount, folders []*copiedFolder) {
	all, folders = splitMounts(false, mounts, false, nil)
	for _, folder := range folders {
		if folder.added {
			folder.mount.Source, folder.mount.ReadOnly = ownVolume(box, folder.mount.Target), true
			all = append(all, volumeMount(folder.mount.Source, folder.mount.Target, readOnly))
		}
	}
	return all, folders
}

// FillOwnVolumes gives a main container that is about to be made the guest and the files that RenderEtc has written.
// A pod gets them as it is made.
func FillOwnVolumes(ctx context.Context, box *record.Sandbox, r Runtime) error {
	if err := checkCanMount(box); err != nil || box.Docker.OnCluster() {
		return err
	}
	_, folders := withOwnVolumes(box, mainMounts(box, r))
	spec, keeper := EmptySpec(box), keeperOf(r.Engine)
	var through backend.Container
	for _, folder := range folders {
		mount := folder.mount
		mount.ReadOnly, spec.Volumes = false, append(spec.Volumes, mount.Source)
		through.Mounts = append(through.Mounts, mount)
		through.Uploads = append(through.Uploads, folder.upload(ctx, keeper))
	}
	spec.SharedVolumes = []string{cacheVolume(box.Host, toolsVolume)}
	return fill(ctx, box, spec, keeper, through)
}

// SendEtc brings files of the etc folder to a sandbox that is InVolumes. Any other sees them already.
// With no names it replaces the whole folder, and the container must not be running.
func SendEtc(ctx context.Context, box *record.Sandbox, names ...string) error {
	if !box.InVolumes() {
		return nil
	}
	facts, err := box.EngineFacts(ctx)
	if err != nil {
		return err
	}
	own := &copiedFolder{mount: volumeMount(ownVolume(box, guestOwn), guestOwn, writable)}
	for _, name := range names {
		own.parts = append(own.parts, ownFile(facts, box.Path(record.EtcFolder, name), record.GuestEtc+"/"+name))
	}
	if len(names) == 0 {
		own.parts = []backend.Mount{ownMount(facts, box.Path(record.EtcFolder), record.GuestEtc, readOnly)}
	}
	keeper := keeperOf(facts)
	if box.Docker.OnCluster() {
		return sendToPod(ctx, box, own.upload(ctx, keeper))
	}
	through := backend.Container{Mounts: []backend.Mount{own.mount}, Uploads: []backend.Upload{own.upload(ctx, keeper)}}
	return fill(ctx, box, EmptySpec(box), keeper, through)
}

// fileOwner is who has the files that are uploaded.
type fileOwner struct{ uid, gid int }

func (o fileOwner) String() string { return fmt.Sprintf("%d:%d", o.uid, o.gid) }

func userOf(engine backend.Facts) fileOwner {
	uid, gid := GuestIDs(engine)
	return fileOwner{uid, gid}
}

func keeperOf(engine backend.Facts) fileOwner {
	return fileOwner{RootKeeper(engine), RootKeeper(engine)}
}

// folder gives the owner a volume that is mounted at dir.
func (o fileOwner) folder(dir string) backend.Upload {
	return backend.Upload{Dir: dir, Write: func(to backend.Archive) error {
		return to.WriteHeader(o.header(backend.UploadTop, tar.TypeDir))
	}}
}
