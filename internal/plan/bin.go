package plan

import (
	"path"

	"foundry/internal/record"
	"foundry/internal/safefs"
)

// LinkPrograms puts programs on the sandbox's PATH, before the image's, as links to the guest. See guest.RunNamed.
// The links appear at once in a container that runs.
func LinkPrograms(box *record.Sandbox, names ...string) error {
	etc := box.Path(record.EtcFolder)
	if err := safefs.Dir(etc).Make(0o755); err != nil {
		return err
	}
	return safefs.In(etc, func(root *safefs.Root) error {
		for _, name := range names {
			if err := root.Symlink(path.Join(record.BinFolder, name), record.GuestRelay); err != nil {
				return err
			}
		}
		return nil
	})
}
