package guest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// OpenArgument makes the guest read an Opening from stdin, and apply it to its container's root.
const OpenArgument = "open"

// ownFolder holds all that foundry mounts for itself.
const ownFolder = "/foundry"

// RootFile is a RootSetup in the sandbox's etc folder. Only a sandbox with a writable root has it.
const RootFile = "root.json"

// ImageHome is where an opened image has a copy of what the sandbox's home hides.
const ImageHome = "/home/.dev-image"

// Opening says how to make an image's files writable for a user who has no capabilities.
type Opening struct {
	UID int `json:"uid"`
	GID int `json:"gid"`
	// Keeper is another user, who owns what must stay as it is.
	Keeper int `json:"keeper"`
	// Home is the user's, where the image may have files of its own.
	Home string `json:"home"`
	// MountPoints are paths whose way the user must be unable to change, since the engine follows it at each start.
	MountPoints []string `json:"mount_points"`
}

// OpenRoot applies an opening. The guest, which is at program, has to run as a root that may change any file.
func (c *Client) OpenRoot(ctx context.Context, program string, opening Opening) error {
	request, err := json.Marshal(opening)
	if err != nil {
		return err
	}
	args := []string{program, MainArgument, OpenArgument}
	return c.Succeed(ctx, Command{Args: args, Dir: "/", Stdin: bytes.NewReader(request)})
}

// RootSetup has the main process copy files into a writable root, at a container's first start. They can't be
// mounted, since packages replace them by renaming.
type RootSetup struct {
	// Copies has the source of each target.
	Copies map[string]string `json:"copies"`
	// Certificates is added to those from which the system makes its bundle anew.
	Certificates string `json:"certificates"`
	// User is given a line in /etc/shadow, without which su refuses an account.
	User string `json:"user"`
}

// Only a container with a writable root gets this call, and its guest is new enough to know it.
const rootCall call[none, string] = "root"

// ErrUnfitRoot is the failure of CheckRoot.
var ErrUnfitRoot = errors.New("its root is not as foundry left it")

// CheckRoot fails unless a writable root is set up, neither / nor /foundry can be changed, and the user has no
// second group.
func (i Inspector) CheckRoot(ctx context.Context) error {
	flaw, err := rootCall.do(ctx, i.client, none{})
	if err == nil && flaw != "" {
		err = fmt.Errorf("%w: %.1024s", ErrUnfitRoot, flaw)
	}
	return err
}
