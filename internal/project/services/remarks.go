package services

import (
	"fmt"
	"maps"
	"slices"
)

func (s *Service) noteRewrite(format string, args ...any) {
	s.Rewritten = append(s.Rewritten, fmt.Sprintf(format, args...))
}

// withMountRemarks tells of the mounts that a service doesn't get as it asked.
func withMountRemarks(service Service) Service {
	for _, target := range service.hostMounts {
		service.Refused = append(service.Refused, "the host mount at "+target)
	}
	for _, target := range service.unwritable {
		service.noteRewrite("%s is a read-only copy", target)
	}
	return service
}

// asDev leaves what applies to the dev container, which has the real workspace and foundry's own main process.
func asDev(service Service) Service {
	service.unwritable = nil // It gets none of the copies.
	isParent := func(target string) bool { return target == service.parentMount }
	service.hostMounts = slices.DeleteFunc(service.hostMounts, isParent)
	for _, copied := range service.Copies {
		if copied.Target != service.Workspace {
			service.Ignored = append(service.Ignored, "the mount at "+copied.Target)
		}
	}
	service.Ignored = append(service.Ignored, thoseSet(map[string]bool{
		"entrypoint": service.Entrypoint != nil, "command": service.Command != nil, "user": service.User != "",
		"tmpfs": service.Tmpfs != nil, "healthcheck": service.Health != nil,
	})...)
	slices.Sort(service.Ignored)
	return withMountRemarks(service)
}

func thoseSet(keys map[string]bool) []string {
	maps.DeleteFunc(keys, func(_ string, set bool) bool { return !set })
	return slices.Sorted(maps.Keys(keys))
}
