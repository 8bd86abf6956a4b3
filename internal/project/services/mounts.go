package services

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/compose-spec/compose-go/v2/types"

	"foundry/internal/parse"
	"foundry/internal/project/fileset"
	"foundry/state"
)

func (c *converter) mounts() error {
	if count := len(c.from.Volumes) + len(c.from.Secrets) + len(c.from.Configs); count > MaxMounts {
		return fmt.Errorf("it has %d mounts, and the limit is %d", count, MaxMounts)
	}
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
			if declared := c.model.Volumes[mount.Source]; bool(declared.External) ||
				declared.Driver != "" && declared.Driver != "local" || len(declared.DriverOpts) > 0 {
				c.to.noteRewrite("the volume %s is a new and empty one", mount.Source)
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
		c.to.parentMount = target
	}
	if !inside {
		c.to.hostMounts = append(c.to.hostMounts, target)
		return nil
	}
	copied, names, err := c.copyOf(name, target)
	if err != nil {
		return err
	}
	// A folder that git has nothing in is where a database keeps its data.
	if !slices.ContainsFunc(names, func(found string) bool { return !isPlaceholder(found) }) {
		c.to.noteRewrite("./%s has no files, so %s is an empty volume", name, target)
		c.to.Volumes = append(c.to.Volumes, Volume{"./" + name, target, readOnly})
		return nil
	}
	if !readOnly && copied.Folder {
		c.to.unwritable = append(c.to.unwritable, target)
	}
	c.to.Copies = append(c.to.Copies, copied)
	return nil
}

// copyOf describes the copy of a file or folder, and lists its files.
func (c *converter) copyOf(name, target string) (copied Copy, names []string, err error) {
	set := c.source.Set
	if names, err = set.Names(name); err == nil && len(names) == 0 && c.source.Included != nil {
		set = c.source.Included
		names, err = set.Names(name)
	}
	copied = Copy{Dir: set.Dir(), Only: fileset.SelectionOf(set), Name: name, Target: target}
	copied.Folder = !slices.Contains(names, name)
	return copied, names, cmp.Or(context.Cause(c.ctx), err)
}

func isPlaceholder(name string) bool {
	return slices.Contains([]string{".gitkeep", ".keep", ".gitignore"}, path.Base(name))
}

// sharedFiles mounts the service's secrets and configs.
func (c *converter) sharedFiles() error {
	for _, secret := range c.from.Secrets {
		if err := c.sharedFile(types.FileReferenceConfig(secret),
			types.FileObjectConfig(c.model.Secrets[secret.Source]), "/run/secrets"); err != nil {
			return err
		}
	}
	for _, config := range c.from.Configs {
		if err := c.sharedFile(types.FileReferenceConfig(config),
			types.FileObjectConfig(c.model.Configs[config.Source]), "/"); err != nil {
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
	switch content := cmp.Or(file.Content, c.variables[file.Environment].value); {
	case content != "":
		c.to.Copies = append(c.to.Copies, Copy{Content: content, Target: target})
		return c.budget.Spend(parse.Size{Bytes: len(content)})
	case file.File == "" || !inside:
		c.to.Refused = append(c.to.Refused, "the host's secret or config "+use.Source)
	default:
		copied, names, err := c.copyOf(name, target)
		if len(names) == 0 || err != nil {
			return cmp.Or(err, fmt.Errorf("%s, the file of %s, is not among its files", name, use.Source))
		}
		c.to.Copies = append(c.to.Copies, copied)
	}
	return nil
}
