package plan

import (
	"path"
	"slices"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/files"
	"foundry/internal/hostpath"
	"foundry/internal/image"
	"foundry/internal/project/services"
	"foundry/internal/safefs"
	"foundry/state"
)

// addImageVolumes deals with each VOLUME of the image that lies among the
// sandbox's work. The engine mounts one unasked, and what is written there
// reaches neither the host nor the trash. So it may hold only what can be made
// again, and then it becomes one of the sandbox's own volumes.
func (p *Plan) addImageVolumes() error {
	s := &p.Box.Settings
	for _, target := range p.Runtime.image.Volumes {
		inHome, belowHome := strings.CutPrefix(target, hostpath.GuestHome+"/")
		belowWorkspace := strings.HasPrefix(target, hostpath.Workspace+"/")
		switch {
		case slices.ContainsFunc(p.project.Setup.Volumes, func(v services.Volume) bool { return state.Within(target, v.Target) }),
			slices.ContainsFunc(s.Mounts, func(host hostpath.Mount) bool { return host.Target == target }):
		case strings.HasPrefix(target, "/foundry/"), belowHome && !inCache(inHome):
			return p.HidesWork(target)
		case belowHome, belowWorkspace:
			if p.project.AddVolume(services.OwnVolume(backend.MainName, target)) != nil {
				return p.HidesWork(target)
			}
			p.ImageVolumes = append(p.ImageVolumes, target)
		}
	}
	return nil
}

// inCache reports whether a path of the home lies in a folder that the trash leaves out anyway.
func inCache(name string) bool {
	return name != "." && (files.IsCache(safefs.Entry{Path: name}) || inCache(path.Dir(name)))
}

func (p *Plan) HidesWork(target string) error {
	return fault.New(image.CodeUnavailable, "the image %s has a VOLUME at %s, which would hide work from the host and the trash",
		p.Box.Settings.Image, target).
		Hint("choose another --image, or list the folder under `volumes` in the config if it may be lost")
}
