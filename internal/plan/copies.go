package plan

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"foundry/internal/backend"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
)

// guestOwn holds all that foundry mounts for itself.
const guestOwn = "/foundry"

// copiedFolder is a folder of a container that gets copies of the host's files, which could not be mounted there.
type copiedFolder struct {
	mount backend.Mount
	// added says that it is a volume which is mounted only for the copies. Unless it has NoCopy, it begins with what
	// the image has there, since a volume can't take the place of one file.
	added bool
	// parts are the mounts that it stands for, and inner the targets of those that lie in it and stay.
	parts []backend.Mount
	inner []string
}

// splitMounts sorts a container's mounts of the host's files into the folders that can hold their copies.
func splitMounts(
	pod bool, mounts []backend.Mount, writableRoot bool, tmpfs []string,
) (volumes []backend.Mount, folders []*copiedFolder) {
	all := []*copiedFolder{{mount: backend.Mount{Target: "/", ReadOnly: !writableRoot}}}
	for _, folder := range tmpfs {
		target, _, _ := strings.Cut(folder, ":")
		all = append(all, &copiedFolder{mount: backend.Mount{Target: path.Clean(target), ReadOnly: true}})
	}
	var binds []backend.Mount
	for _, mount := range mounts {
		if mount.Volume {
			volumes, all = append(volumes, mount), append(all, &copiedFolder{mount: mount})
		} else {
			binds = append(binds, mount)
		}
	}
	holder := func(target string) (deepest *copiedFolder) {
		for _, f := range all {
			if state.Within(target, f.mount.Target) &&
				(deepest == nil || len(f.mount.Target) > len(deepest.mount.Target)) {
				deepest = f
			}
		}
		return deepest
	}
	// A folder comes before the files in it, and those before the folders beside them.
	rank := func(m backend.Mount) int {
		if m.File {
			return 2*strings.Count(m.Target, "/") - 1
		}
		return 2 * strings.Count(m.Target, "/")
	}
	slices.SortStableFunc(binds, func(a, b backend.Mount) int { return cmp.Compare(rank(a), rank(b)) })
	for _, bind := range binds {
		in := holder(bind.Target)
		switch {
		case in.added && in.mount.Target == guestOwn, bind.File && !in.mount.ReadOnly && (in.added || !pod):
		case bind.File && pod && path.Dir(bind.Target) != guestOwn:
			in = &copiedFolder{added: true, mount: backend.Mount{Target: bind.Target, Volume: true, File: true}}
			all = append(all, in)
		case bind.File:
			dir := path.Dir(bind.Target)
			in = &copiedFolder{added: true, mount: backend.Mount{Target: dir, Volume: true, NoCopy: dir == guestOwn}}
			all = append(all, in)
		default:
			in = &copiedFolder{added: true, mount: volumeMount("", bind.Target, writable)}
			all = append(all, in)
		}
		in.parts = append(in.parts, bind)
	}
	for _, f := range all[1:] {
		outer := holder(path.Dir(f.mount.Target))
		outer.inner = append(outer.inner, f.mount.Target)
	}
	return volumes, slices.DeleteFunc(all, func(f *copiedFolder) bool { return len(f.parts) == 0 })
}

// withCopies gives a helper or a service copies of the host's files in place of its mounts of them. They go with the
// container. The engine writes only to a writable volume, so the container may change them, to no effect outside.
func withCopies(
	ctx context.Context, c backend.Container, owner fileOwner, writableRoot bool, tmpfs ...string,
) backend.Container {
	volumes, folders := splitMounts(false, c.Mounts, writableRoot, tmpfs)
	return withFolders(ctx, c, owner, volumes, folders)
}

func withFolders(
	ctx context.Context, c backend.Container, owner fileOwner, volumes []backend.Mount, folders []*copiedFolder,
) backend.Container {
	c.Mounts, c.Uploads, c.HostUsers = volumes, slices.Clone(c.Uploads), false
	for _, folder := range folders {
		if c.Uploads = append(c.Uploads, folder.upload(ctx, owner)); folder.added {
			c.Mounts = append(c.Mounts, folder.mount)
		}
	}
	return c
}

// WithServiceCopies readies a service of ServicesSpec for the back end.
func WithServiceCopies(ctx context.Context, box *record.Sandbox, service backend.Service) backend.Service {
	if box.Docker.OnCluster() {
		service.Container = withPodCopies(ctx, service.Container, writable, service.Tmpfs...)
	} else if box.InVolumes() {
		service.Container = withCopies(ctx, service.Container, fileOwner{}, !service.ReadOnly, service.Tmpfs...)
	}
	return service
}

func (f *copiedFolder) upload(ctx context.Context, owner fileOwner) backend.Upload {
	return backend.Upload{Dir: f.mount.Target, Write: func(to backend.Archive) error {
		w := uploadWriter{to, f, owner}
		if f.added && f.mount.NoCopy {
			if err := to.WriteHeader(owner.header(backend.UploadTop, tar.TypeDir)); err != nil {
				return err
			}
		}
		for _, part := range f.parts {
			if err := w.addPart(ctx, part); err != nil {
				return fmt.Errorf("copy %s: %w", part.Source, err)
			}
		}
		return w.addMountPoints()
	}}
}

func (o fileOwner) header(name string, kind byte) *tar.Header {
	return &tar.Header{Name: name, Typeflag: kind, Mode: 0o755, Uid: o.uid, Gid: o.gid, ModTime: time.Now()}
}

type uploadWriter struct {
	to     backend.Archive
	folder *copiedFolder
	owner  fileOwner
}

// header begins the entry for a path in the container.
func (w uploadWriter) header(target string, kind byte) *tar.Header {
	return w.owner.header(strings.TrimPrefix(strings.TrimPrefix(target, w.folder.mount.Target), "/"), kind)
}

// addMountPoints adds what the engine can't make in a read-only volume.
func (w uploadWriter) addMountPoints() (err error) {
	if !w.folder.mount.ReadOnly {
		return nil
	}
	for _, target := range w.folder.inner {
		err = errors.Join(err, w.to.WriteHeader(w.header(target, tar.TypeDir)))
	}
	if w.folder.mount.Target == "/etc" {
		for _, name := range []string{"hosts", "hostname", "resolv.conf"} {
			err = errors.Join(err, w.to.WriteHeader(w.owner.header(name, tar.TypeReg)))
		}
	}
	return err
}

func (w uploadWriter) addPart(ctx context.Context, part backend.Mount) error {
	if part.File {
		dir, name := safefs.Split(part.Source)
		return w.addFile(part, part.Target, func() (*os.File, error) { return dir.Open(name) })
	}
	if part.Target != w.folder.mount.Target {
		// The file takes away all that the folder has held.
		for _, kind := range []byte{tar.TypeReg, tar.TypeDir} {
			if err := w.to.WriteHeader(w.header(part.Target, kind)); err != nil {
				return err
			}
		}
	}
	covered := func(entry safefs.Entry) bool {
		return slices.Contains(w.folder.inner, path.Join(part.Target, entry.Path))
	}
	return safefs.Walk(ctx, part.Source, safefs.Except(covered, func(entry safefs.Entry) (err error) {
		target := path.Join(part.Target, entry.Path)
		header := w.header(target, tar.TypeDir)
		switch entry.Info.Mode().Type() {
		case 0:
			return w.addFile(part, target, entry.Open)
		case fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
			header.Linkname, err = entry.Target()
		}
		return errors.Join(err, w.to.WriteHeader(header))
	}))
}

func (w uploadWriter) addFile(part backend.Mount, target string, open func() (*os.File, error)) (err error) {
	file, err := open()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := w.header(target, tar.TypeReg)
	header.Mode, header.Size = int64(info.Mode().Perm()), info.Size()
	header.ModTime = info.ModTime().Truncate(time.Second)
	if part.ReadOnly {
		// The container's user may not be the owner, whatever the host's umask is.
		header.Mode |= 0o444 | header.Mode&0o100>>3 | header.Mode&0o100>>6
	}
	if err := w.to.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(w.to, file, header.Size)
	return err
}
