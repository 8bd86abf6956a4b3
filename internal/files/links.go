package files

import (
	"errors"
	"io/fs"

	"foundry/internal/safefs"
)

func (s Shared) addLinks(links map[string]string) error {
	if len(links) == 0 {
		return nil
	}
	return safefs.In(s.Home, func(home *safefs.Root) error {
		for name, target := range links {
			// Any other answer means that the path, or a folder on the way, is something else already.
			if _, err := home.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if err := home.Symlink(name, target); err != nil {
				return err
			}
		}
		return nil
	})
}
