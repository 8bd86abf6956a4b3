package services

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/compose-spec/compose-go/v2/types"

	"foundry/internal/fileset"
	"foundry/state"
)

func (c *converter) mounts() error {
	for _, mount := range c.from.Volumes {
		if !path.IsAbs(mount.Target) {
			return fmt.Errorf("the mount at %q needs an absolute path", mount.Target)
		}
		target := path.Clean(mount.Target)
		switch {
		case mount.Type == types.VolumeTypeTmpfs:
			c.to.Tmpfs = append(c.to.Tmpfs, target)
		case mount.Type == types.VolumeTypeVolume && mount.Source == "":
			c.to.Volumes = append(c.to.Volumes, OwnVolume(c.from.Name, target))
		case mount.Type == types.VolumeTypeVolume:
			if declared := c.project.Volumes[mount.Source]; bool(declared.External) || declared.Driver != "" && declared.Driver != "local" || len(declared.DriverOpts) > 0 {
				c.to.Rewritten = append(c.to.Rewritten, fmt.Sprintf("the volume %s is a new and empty one", mount.Source))
			}
			c.to.Volumes = append(c.to.Volumes, Volume{mount.Source, target, mount.ReadOnly})
		case mount.Type == types.VolumeTypeBind:
			if err := c.bind(mount.Source, target, mount.ReadOnly); err != nil {
				return err
			}
		default:
			c.to.Refused = append(c.to.Refused, fmt.Sprintf("the %s mount at %s", mount.Type, target))
		}
	}
	return nil
}

func (c *converter) bind(source, target string, readOnly bool) error {
	set := c.source.Set
	name, inside := fileset.Resolve(set, ".", source)
	if name == "." {
		c.to.Workspace = target
	} else if state.Within(fileset.Top(set), source) {
		c.to.above = target
	}
	if !inside {
		c.to.Refused = append(c.to.Refused, hostMountAt(target))
		return nil
	}
	names, err := set.Names(name)
	if err != nil {
		return err
	}
	// A folder that git has nothing in is where a database keeps its data.
	if !slices.ContainsFunc(names, func(found string) bool { return !isPlaceholder(found) }) {
		c.to.Rewritten = append(c.to.Rewritten, fmt.Sprintf("./%s has no files, so %s is an empty volume", name, target))
		c.to.Volumes = append(c.to.Volumes, Volume{"./" + name, target, readOnly})
		return nil
	}
	if !readOnly && names[0] != name {
		c.to.Rewritten = append(c.to.Rewritten, copyAt(target))
	}
	c.to.Copies = append(c.to.Copies, Copy{Dir: set.Dir(), Name: name, Folder: names[0] != name, Target: target})
	return nil
}

func hostMountAt(target string) string { return "the host mount at " + target }

func copyAt(target string) string { return target + " is a read-only copy" }

func isPlaceholder(name string) bool {
	return slices.Contains([]string{".gitkeep", ".keep", ".gitignore"}, path.Base(name))
}

// sharedFiles mounts the service's secrets and configs.
func (c *converter) sharedFiles() error {
	for _, secret := range c.from.Secrets {
		if err := c.sharedFile(types.FileReferenceConfig(secret), types.FileObjectConfig(c.project.Secrets[secret.Source]), "/run/secrets"); err != nil {
			return err
		}
	}
	for _, config := range c.from.Configs {
		if err := c.sharedFile(types.FileReferenceConfig(config), types.FileObjectConfig(c.project.Configs[config.Source]), "/"); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) sharedFile(use types.FileReferenceConfig, file types.FileObjectConfig, dir string) error {
	target := cmp.Or(use.Target, use.Source)
	if !path.IsAbs(target) {
		target = path.Join(dir, target)
	}
	name, inside := fileset.Resolve(c.source.Set, ".", file.File)
	switch content := cmp.Or(file.Content, c.variables[file.Environment]); {
	case content != "":
		c.to.Copies = append(c.to.Copies, Copy{Content: content, Target: target})
	case file.File == "" || !inside:
		c.to.Refused = append(c.to.Refused, "the host's secret or config "+use.Source)
	default:
		names, err := c.source.Set.Names(name)
		if len(names) == 0 || err != nil {
			return cmp.Or(err, fmt.Errorf("%s, the file of %s, is not among its files", name, use.Source))
		}
		c.to.Copies = append(c.to.Copies, Copy{Dir: c.source.Set.Dir(), Name: name, Folder: names[0] != name, Target: target})
	}
	return nil
}
