package plan

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/sudo"
	"foundry/internal/timing"
	"foundry/state"
)

const (
	// openingVersion rises with each change to what the guest makes of an image, so that it is opened again.
	openingVersion = 1
	openingTimeout = 15 * time.Minute
)

// RootKeeper is the user who owns what a sandbox may not change in a writable root. Unless that is root, the
// container's top folder has to be given to them.
func RootKeeper(engine backend.Facts) int {
	const nobody = 65534
	if uid, _ := GuestIDs(engine); uid == 0 {
		return nobody
	}
	return 0
}

// OpenRoot adds to r the image for a writable root, if the sandbox is to have one. If that can't be made, the root
// is read-only instead, with a warning.
func OpenRoot(ctx context.Context, box *record.Sandbox, r *Runtime) error {
	if !box.Settings.WritableRoot {
		return nil
	}
	opening := openingOf(box, *r)
	name := openedName(box, opening)
	var err error
	if box.Docker.OnCluster() {
		name, err = publishOpened(ctx, box, name, opening)
	} else {
		err = obtainOpened(ctx, box, r.Engine, name, opening)
	}
	switch code := fault.CodeOf(err); {
	case err == nil:
		r.opened = name
		return nil
	case ctx.Err() != nil, code == fault.Engine, code == backend.CodeUnseen:
		return err
	}
	box.Settings.WritableRoot = false
	box.Host.Report.Warn("the root is read-only and sudo won't work, since the folders of %s can't be opened: %v; "+
		"`root: read-only` in the config skips the attempt", box.Settings.Image, err)
	return nil
}

// mayBeIndirect matches the mount points that have a folder above them which the agent could rename, and those among
// the system's own files, where links are usual. Each set of these takes an opened image of its own.
var mayBeIndirect = regexp.MustCompile(`^/([^/]+/[^/]+/|(s?bin|lib\w*|usr|etc|var)/)`)

func openingOf(box *record.Sandbox, r Runtime) guest.Opening {
	usual := []string{hostpath.Workspace, hostpath.GuestHome, "/tmp", "/var/tmp", "/run", "/dev", "/foundry"}
	added := slices.Clone(r.image.Volumes)
	for _, mount := range box.Settings.Mounts {
		added = append(added, mount.Target)
	}
	for _, volume := range box.Settings.Project.Volumes {
		added = append(added, volume.Target)
	}
	all := slices.Concat(usual, added)
	added = slices.DeleteFunc(added, func(point string) bool {
		holds := func(other string) bool { return strings.HasPrefix(point, other+"/") }
		return !mayBeIndirect.MatchString(point) || slices.ContainsFunc(all, holds)
	})
	uid, gid := GuestIDs(r.Engine)
	return guest.Opening{
		UID: uid, GID: gid, Keeper: RootKeeper(r.Engine), Home: hostpath.GuestHome,
		MountPoints: slices.Compact(slices.Sorted(slices.Values(slices.Concat(usual, added)))),
	}
}

// openedName is the same in every home, so that an engine needs each opened image once.
func openedName(box *record.Sandbox, opening guest.Opening) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %s %#v", openingVersion, box.Settings.ImageID, opening))
	return fmt.Sprintf("%s%x", backend.OpenedPrefix, sum[:12])
}

func obtainOpened(
	ctx context.Context, box *record.Sandbox, facts backend.Facts, name string, opening guest.Opening,
) error {
	if facts.Remapped {
		return errors.New("under userns-remap, Docker can't store an image with files of yours")
	}
	engine, err := box.Engine(ctx)
	if err != nil {
		return err
	}
	store, isStore := engine.(backend.ImageStore)
	keeper, isKeeper := engine.(backend.RootKeeper)
	if !isStore || !isKeeper {
		return errors.New("this back end keeps no roots")
	}
	if id, err := store.ImageID(ctx, name); id != "" || err != nil {
		return err
	}
	host := box.Host
	lock := host.Home.Lock("image", strings.TrimPrefix(name, backend.ImageRepository+":"))
	return state.WithLock(ctx, lock, host.Report.Waiting("another foundry that is opening the image"), func() error {
		if id, err := store.ImageID(ctx, name); id != "" || err != nil {
			return err
		}
		return withOpenedRoot(ctx, box, keeper, opening, func(ctx context.Context, helper backend.ID) error {
			// Another home may have been quicker.
			if id, err := store.ImageID(ctx, name); id != "" || err != nil {
				return err
			}
			return keeper.Commit(ctx, helper, backend.OpenedImage{
				Name: name, Base: box.Settings.ImageID, Home: host.Home.ID(),
			})
		})
	})
}

// withOpenedRoot calls use with a container whose root the guest has opened. It has no network, and runs nothing of
// the image's, so it needs no trust.
func withOpenedRoot(
	ctx context.Context, box *record.Sandbox, keeper backend.RootKeeper, opening guest.Opening,
	use func(context.Context, backend.ID) error,
) (err error) {
	defer timing.Step(ctx, "open the image's folders")()
	box.Host.Report.Step("Making the folders of %s writable, once", box.Settings.Image)
	// The container belongs to no sandbox, so this lock is what keeps cleanup from it.
	lock, err := state.AcquireShared(ctx, box.Host.LockPath(""), nil)
	if err != nil {
		return err
	}
	helper := backend.Container{
		Name: "open", ID: backend.ContainerID("foundry-open", record.NewID()), Image: box.Settings.ImageID,
		User: "0:0", WorkingDir: "/", WritableRoot: true, MayChangeAnyFile: true,
		Limits: backend.Limits{Memory: 1 << 30, PIDs: 512},
		// Another runtime may keep the changes to itself, as gVisor does, and nothing of the image's runs here.
		UsualRuntime: true,
	}
	client := OfflineHelper(box, helper, box.Host.Owner())
	defer func() { err = errors.Join(err, client.Close(), lock.Unlock()) }()
	ctx, cancel := context.WithTimeoutCause(ctx, openingTimeout, fmt.Errorf("it took more than %s", openingTimeout))
	defer cancel()
	if opening.Keeper != 0 {
		// The guest then finds out whether this engine can close a container's top folder at all.
		if _, err := client.Status(ctx); err != nil {
			return err
		}
		if err := keeper.CloseTop(ctx, helper.ID, opening.Keeper); err != nil {
			return err
		}
	}
	if err := client.OpenRoot(ctx, record.GuestRelay, opening); err != nil {
		return err
	}
	if box.InVolumes() {
		// This copy of the guest would stay in the image.
		if err := client.Folder(ctx, record.GuestRelay).RemoveAll("."); err != nil {
			return err
		}
	}
	return use(ctx, helper.ID)
}

// systemFile is a file of the etc folder that takes the place of one of the image's.
type systemFile struct{ name, place string }

func systemFiles(r Runtime) []systemFile {
	return []systemFile{
		{record.PasswdFile, "/etc/passwd"}, {record.GroupFile, "/etc/group"}, {record.CAFile, r.image.CABundle},
	}
}

// renderRoot writes what the guest needs for the sandbox's kind of root.
func renderRoot(box *record.Sandbox, r Runtime) error {
	if err := LinkPrograms(box, sudo.Name); err != nil {
		return err
	}
	if r.opened == "" {
		return safefs.Dir(box.Path(record.EtcFolder)).RemoveAll(guest.RootFile, record.BinFolder+"/"+sudo.ServiceName)
	}
	setup := guest.RootSetup{Copies: map[string]string{}, Certificates: record.GuestCA, User: guestUser}
	for _, file := range systemFiles(r) {
		setup.Copies[file.place] = record.GuestEtc + "/" + file.name
	}
	text, err := json.Marshal(setup)
	return errors.Join(err, LinkPrograms(box, sudo.ServiceName), WriteEtc(box, map[string][]byte{guest.RootFile: text}))
}
