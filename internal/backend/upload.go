package backend

import (
	"archive/tar"
	"context"
	"io"
)

// Upload is files for a container that has been made and has not started. It needs no folder in common with the host.
type Upload struct {
	// Dir is a volume that the container may write, or "/" if its root is writable.
	Dir string
	// Write adds entries, which keep their owners and modes. Each replaces what is at its path, but for a folder that
	// meets another. One that is called UploadTop stands for Dir itself.
	Write func(Archive) error
}

// Archive takes entries as a tar.Writer does.
type Archive interface {
	io.Writer
	WriteHeader(*tar.Header) error
}

// UploadTop is the name of an Upload's own folder. Docker skips an entry that is called ".".
const UploadTop = "/"

// Filler is a back end that can write to volumes without running anything.
type Filler interface {
	// Fill makes a container with no network, gives it its Uploads, and removes it. Others may be using the volumes.
	Fill(ctx context.Context, through Container, owner Owner) error
}
