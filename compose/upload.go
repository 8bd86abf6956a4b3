package compose

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"path"

	"github.com/docker/docker/api/types/container"

	"foundry/internal/backend"
	"foundry/internal/timing"
)

// Fill writes to volumes through a container that never starts.
func (d *Docker) Fill(ctx context.Context, through backend.Container, owner backend.Owner) error {
	defer timing.Step(ctx, "fill volumes")()
	// Docker starts a process for each upload, but unlike Podman lets one reach into several volumes.
	if len(through.Uploads) > 1 && !d.podman {
		through.WritableRoot, through.Uploads = true, []backend.Upload{joined(through.Uploads)}
	}
	service := hardened(through, owner)
	service.NetworkMode = "none"
	request, err := convert(service)
	if err != nil {
		return err
	}
	id, err := d.create(ctx, request, "", through.Accept)
	if err != nil {
		return err
	}
	made := backend.Resource{Kind: backend.KindContainer, ID: id, Name: string(id)}
	return errors.Join(d.upload(ctx, id, through.Uploads), d.Remove(ctx, made))
}

func joined(uploads []backend.Upload) backend.Upload {
	return backend.Upload{Dir: "/", Write: func(to backend.Archive) error {
		for _, upload := range uploads {
			if err := upload.Write(below{to, upload.Dir}); err != nil {
				return err
			}
		}
		return nil
	}}
}

// below puts an archive's entries into a folder.
type below struct {
	backend.Archive
	dir string
}

func (b below) WriteHeader(header *tar.Header) error {
	header.Name = path.Join(".", b.dir, header.Name)
	return b.Archive.WriteHeader(header)
}

func (d *Docker) upload(ctx context.Context, id backend.ID, uploads []backend.Upload) error {
	for _, upload := range uploads {
		reader, writer := io.Pipe()
		written := make(chan error, 1)
		go func() {
			err := writeArchive(writer, upload)
			writer.CloseWithError(err)
			written <- err
		}()
		// The engine says nothing until it has the whole archive.
		patient := withLimits(ctx, imageLimits)
		options := container.CopyToContainerOptions{AllowOverwriteDirWithFile: true}
		refused := d.api.CopyToContainer(patient, string(id), upload.Dir, reader, options)
		reader.CloseWithError(io.ErrClosedPipe)
		unread := <-written
		if errors.Is(unread, io.ErrClosedPipe) {
			unread = nil
		}
		if err := cmp.Or(unread, d.messages.failure("copy files to "+upload.Dir, refused)); err != nil {
			return err
		}
	}
	return nil
}

func writeArchive(to io.Writer, upload backend.Upload) error {
	buffer := bufio.NewWriterSize(to, 256<<10)
	archive := tar.NewWriter(buffer)
	if err := upload.Write(archive); err != nil {
		return err
	}
	return errors.Join(archive.Close(), buffer.Flush())
}
