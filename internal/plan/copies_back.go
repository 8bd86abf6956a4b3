package plan

import (
	"archive/tar"
	"context"
	"fmt"
	"io"

	"foundry/internal/backend"
	"foundry/internal/guest"
	"foundry/internal/safefs"
	"foundry/state"
)

// copyBack does for a helper that got copies what mounts would have: each folder of the host that it was to write
// becomes as the helper has left it. What the helper sends is hostile, as the folder's content is anyway.
func copyBack(ctx context.Context, client *guest.Client, mounts []backend.Mount) error {
	rules := guest.Rules{Keep: func(h *tar.Header, _ []byte) (bool, error) { return h.Typeflag != tar.TypeFifo, nil }}
	for _, mount := range mounts {
		if mount.Volume || mount.ReadOnly {
			continue
		}
		for _, inner := range mounts {
			if inner.ReadOnly && state.Within(inner.Target, mount.Target) {
				if err := client.Folder(ctx, inner.Target).RemoveAll("."); err != nil {
					return err
				}
			}
		}
		if err := safefs.RemoveAll(mount.Source); err != nil {
			return err
		}
		to := guest.Destination{Path: []byte(mount.Source), KeepTimes: true}
		err := client.CopyOut(ctx, mount.Target, func(from io.Reader) error { return guest.Unpack(from, to, rules) })
		if err != nil {
			return fmt.Errorf("copy %s out of the temporary container: %w", mount.Target, err)
		}
	}
	return nil
}
