package backendtest

import (
	"archive/tar"
	"context"
	"io"

	"foundry/internal/backend"
)

// Fill implements backend.Filler. It reads the uploads, and keeps nothing of them.
func (f *Fake) Fill(_ context.Context, through backend.Container, _ backend.Owner) error {
	return call(f, "Fill", func() error {
		for _, mount := range through.Mounts {
			if f.resources[backend.ID(mount.Source)] == nil {
				return refusedIf(true, "there is no volume %s", mount.Source)
			}
		}
		for _, upload := range through.Uploads {
			if err := upload.Write(tar.NewWriter(io.Discard)); err != nil {
				return err
			}
		}
		return nil
	})
}
