package kube

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"foundry/internal/backend"
	"foundry/internal/timing"
	"foundry/state"
)

// pathInInit returns where the init container has a path of the main one's, and whether the main one may write it.
// It is "" for a path that lies in no volume.
func pathInInit(pod *corev1.Pod, inMain string) (inInit string, writable bool) {
	deepest := ""
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		top, known := map[string]string{filesVolume: filesDir, claimVolume: claimDir}[mount.Name]
		if known && state.Within(inMain, mount.MountPath) && len(mount.MountPath) > len(deepest) {
			deepest, writable = mount.MountPath, !mount.ReadOnly
			inInit = path.Join(top, mount.SubPath, strings.TrimPrefix(inMain, deepest))
		}
	}
	return inInit, writable
}

// Upload implements backend.Uploader.
func (c *Cluster) Upload(ctx context.Context, id backend.ID, uploads ...backend.Upload) error {
	pod, err := c.api.pod(ctx, objectName(string(id)))
	if err != nil || pod == nil || ownContainer(pod) == "" {
		return err
	}
	return c.runner.upload(ctx, pod, uploads, false)
}

// ownContainer names the container of the init image that runs in a pod, or is "".
func ownContainer(pod *corev1.Pod) string {
	if isWaiting(pod) {
		return initContainer
	} else if containerOf(pod, relayContainer).State.Running != nil && statusOf(pod, time.Now()).Lost == "" {
		return relayContainer
	}
	return ""
}

// upload sends all in one archive. With afresh, it first removes what an earlier attempt has left outside the claim.
func (r runner) upload(ctx context.Context, pod *corev1.Pod, uploads []backend.Upload, afresh bool) error {
	if len(uploads) == 0 {
		return nil
	}
	defer timing.Step(ctx, "copy files to a pod")()
	var stale []string
	for _, upload := range uploads {
		if place, _ := pathInInit(pod, upload.Dir); place == "" {
			return refusef("on a cluster, files can't be copied to %s, which is no volume", upload.Dir)
		} else if afresh && state.Within(place, filesDir) {
			stale = append(stale, place)
		}
	}
	write := func(to io.Writer) error {
		buffer := bufio.NewWriterSize(to, 256<<10)
		archive := tar.NewWriter(buffer)
		for _, upload := range uploads {
			place, writable := pathInInit(pod, upload.Dir)
			below := &placed{Archive: archive, at: place, writable: writable}
			if err := errors.Join(upload.Write(below), below.flush()); err != nil {
				return err
			}
		}
		return errors.Join(archive.Close(), buffer.Flush())
	}
	return r.run(ctx, pod.Name, ownContainer(pod), script{`rm -rf "$@"; umask 0; tar -xof - -C /`, stale, write})
}

// placed puts an archive's entries at a path. They all go to the container's user, as nobody here may give files away.
type placed struct {
	backend.Archive
	at       string
	writable bool
	// empty is a file that is held back, since busybox's tar can't replace it with a folder that comes next.
	empty *tar.Header
}

func (p *placed) WriteHeader(header *tar.Header) error {
	header.Name = path.Join(".", p.at, header.Name)
	if header.Typeflag == tar.TypeDir && !p.writable {
		header.Mode |= 0o070 // for the relay's container, which takes the later uploads
	}
	if p.empty != nil && p.empty.Name == header.Name {
		p.empty = nil
	}
	if err := p.flush(); err != nil {
		return err
	}
	if header.Typeflag == tar.TypeReg && header.Size == 0 {
		p.empty = header
		return nil
	}
	return p.Archive.WriteHeader(header)
}

func (p *placed) flush() error {
	held := p.empty
	if p.empty = nil; held == nil {
		return nil
	}
	return p.Archive.WriteHeader(held)
}
