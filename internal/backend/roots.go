package backend

import (
	"context"
	"io/fs"
)

// OpenedPrefix begins the name of an image whose folders were opened for a writable root.
const OpenedPrefix = ImageRepository + ":root-"

// ClosedTop is the mode of a top folder that RootKeeper.CloseTop has closed.
const ClosedTop = 0o555

// RootKeeper is a back end that can give a main container a writable root, and keep that while it is stopped.
type RootKeeper interface {
	// Commit makes an image of a helper container's root.
	Commit(ctx context.Context, helper ID, image OpenedImage) error
	// UnusedOpenedImages lists those of a home's opened images that no container has, and whose base is among the
	// leaving ids, or else has no name and is not among the kept ones.
	UnusedOpenedImages(ctx context.Context, home string, kept, leaving []string) ([]Resource, error)
	// CloseTop gives the folder / to another user, with the mode ClosedTop. No image can say who owns it.
	CloseTop(ctx context.Context, id ID, owner int) error
	// FileMode looks at a file of a container without opening it, or following it if it is a link. It is
	// refused alike if the file is missing, and if the source of any of the container's mounts is.
	FileMode(ctx context.Context, id ID, path string) (fs.FileMode, error)
	// Reconnect puts a spec's stopped main container on the spec's network, which has been made anew.
	Reconnect(ctx context.Context, spec Spec) error
}

// OpenedImage is a copy of an image, whose folders a sandbox's user can write.
type OpenedImage struct {
	Name string
	// Base is the id of the image that it is a copy of, and Home that of the foundry home that may prune it.
	Base, Home string
}
