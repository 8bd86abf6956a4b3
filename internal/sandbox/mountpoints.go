package sandbox

import (
	"fmt"
	"path/filepath"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/internal/safefs"
)

// makeMountPoints makes what the engine would otherwise make as root, in folders that are the user's.
func makeMountPoints(box *record.Sandbox) error {
	for _, mount := range box.Settings.Mounts {
		create := (*safefs.Root).MkdirAll
		info, err := safefs.Dir(filepath.Dir(mount.Source)).Lstat(filepath.Base(mount.Source))
		if err == nil && !info.IsDir() {
			create = ensureFile
		}
		if err := makeMountPoint(box, "mount", mount.Target, create); err != nil {
			return err
		}
	}
	for _, volume := range box.Settings.Project.Volumes {
		if err := makeMountPoint(box, "mount a volume", volume.Target, (*safefs.Root).MkdirAll); err != nil {
			return err
		}
	}
	return nil
}

func makeMountPoint(box *record.Sandbox, doing, target string, create func(*safefs.Root, string) error) error {
	onHost := map[string]string{hostpath.Workspace: box.Checkout().Dir(), hostpath.GuestHome: box.HomeDir()}
	for folder, dir := range onHost {
		if name, below := strings.CutPrefix(target, folder+"/"); below {
			if err := safefs.In(dir, func(root *safefs.Root) error { return create(root, name) }); err != nil {
				return fault.New(fault.Failed, "%s at %s: %w", doing, target, err).
					Hint("move away what is in its place, in %s", dir)
			}
		}
	}
	return nil
}

func ensureFile(root *safefs.Root, name string) error {
	info, err := root.Lstat(name)
	if err != nil {
		return root.Write(name, strings.NewReader(""), 0o644)
	}
	return fault.OnlyIf(!info.Mode().IsRegular(), fmt.Errorf("%s is not a plain file", name))
}
