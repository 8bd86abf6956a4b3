package services

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"foundry/internal/fault"
)

// DevName is the name of the sandbox's own container among the services.
const DevName = "dev"

// MaxServices is how many services fit in a sandbox's subnet, with room to spare.
const MaxServices = 24

// MaxMounts is how many volumes and copies one container may have.
const MaxMounts = 256

// Choice says which of the described services run.
type Choice struct {
	// Dev names the service that stands for the dev container, or is "".
	Dev      string
	Profiles []string
	// Only, if not nil, names those of Within that run, beside what they need.
	Only   []string
	Within *Source
	// Own is the user's config. A repository takes the name of none of its services.
	Own *Source
}

// Choose returns the services that run, by name, and those that describe the
// dev container, with their names among their aliases.
// A later service replaces an earlier one of its name.
func Choose(defined []Service, choice Choice) (running, dev []Service, err error) {
	c := chooser{Choice: choice, all: map[string]Service{}, chosen: map[string]Service{}}
	for _, service := range defined {
		switch {
		// A repository picks the dev container's name, which may be that of a service of the user's.
		case service.Source == choice.Own && service.hasImage():
			c.all[service.Name] = service
			c.ownNames = slices.Concat(c.ownNames, []string{service.Name}, service.Aliases)
		// A file made for foundry adds to the dev container under its name.
		case service.Name == choice.Dev || service.Name == DevName && !service.hasImage():
			dev = append(dev, service)
		default:
			c.all[service.Name] = service
		}
	}
	for i, service := range dev {
		if _, err := c.dependenciesOf(service, nil); err != nil {
			return nil, nil, err
		}
		service.Aliases = c.aliasesOf(service, service.Name)
		dev[i] = asDev(service)
	}
	for _, name := range slices.Sorted(maps.Keys(c.all)) {
		if c.wants(c.all[name]) {
			if err := c.add(c.all[name], nil); err != nil {
				return nil, nil, err
			}
		}
	}
	if len(c.chosen) > MaxServices {
		return nil, nil, fault.New(fault.Config, "%d services are more than the %d that a sandbox has room for",
			len(c.chosen), MaxServices).Hint("put some in a profile")
	}
	for _, name := range slices.Sorted(maps.Keys(c.chosen)) {
		service := c.chosen[name]
		service.Aliases = c.aliasesOf(service)
		joins := func(d Service) bool { return d.sharesWith == cmp.Or(service.sharesWith, name) }
		if c.isDev(service.sharesWith) || slices.ContainsFunc(dev, joins) {
			service.SharesLocalhost = true
		}
		if service.sharesWith != "" {
			service.noteRewrite("it has a network stack of its own, and reaches %s by that name", service.sharesWith)
		}
		running = append(running, withMountRemarks(service))
	}
	return running, dev, nil
}

type chooser struct {
	Choice
	all, chosen map[string]Service
	// ownNames are the names and aliases of the services in Own.
	ownNames []string
}

func (c chooser) isDev(name string) bool { return name == DevName || name == c.Dev && name != "" }

// aliasesOf returns a service's aliases and more, less the names of the user's services if it is a repository's.
func (c chooser) aliasesOf(service Service, more ...string) []string {
	return slices.DeleteFunc(slices.Concat(more, service.Aliases), func(alias string) bool {
		return service.Source.Repository && slices.ContainsFunc(c.ownNames, func(own string) bool {
			return strings.EqualFold(own, alias)
		})
	})
}

func (c chooser) wants(service Service) bool {
	if c.Only != nil && service.Source == c.Within {
		return slices.Contains(c.Only, service.Name)
	}
	return len(service.Profiles) == 0 || slices.Contains(c.Profiles, "*") ||
		slices.ContainsFunc(service.Profiles, func(profile string) bool { return slices.Contains(c.Profiles, profile) })
}

// add chooses a service and all that it needs. waiting are those that led to it.
func (c chooser) add(service Service, waiting []string) (err error) {
	if _, done := c.chosen[service.Name]; done {
		return nil
	}
	switch {
	case slices.Contains(waiting, service.Name):
		return service.fail(fmt.Errorf("it depends on itself: %s -> %s", strings.Join(waiting, " -> "), service.Name))
	case service.Name == DevName:
		return service.fail(errors.New("the sandbox's own container has that name, so give the service another"))
	case service.Problem == nil && !service.hasImage():
		return service.fail(errors.New("it needs an image or a build"))
	}
	service.DependsOn, err = c.dependenciesOf(service, append(waiting, service.Name))
	c.chosen[service.Name] = service
	return err
}

// dependenciesOf chooses what a service needs, and returns the dependencies that are left to wait for.
func (c chooser) dependenciesOf(service Service, waiting []string) (left []Dependency, err error) {
	if service.Problem != nil {
		return nil, service.fail(service.Problem)
	}
	for _, dependency := range service.DependsOn {
		switch other, known := c.all[dependency.Service]; {
		case c.isDev(dependency.Service), dependency.Optional && (!known || !c.wants(other)):
		case !known:
			return nil, service.fail(fmt.Errorf("it depends on %s, and there is no such service", dependency.Service))
		default:
			if err := c.add(other, waiting); err != nil {
				return nil, err
			}
			left = append(left, dependency)
		}
	}
	return left, nil
}

func (s Service) hasImage() bool { return s.Image != "" || s.Build != nil }

func (s Service) fail(err error) error {
	return fault.New(fault.Config, "%s: service %s: %w", s.Source.Label, s.Name, err)
}

// Without leaves out the named services and all that depend on them, and returns the names of both.
func Without(running []Service, names []string) (rest []Service, gone []string) {
	gone = names
	isGone := func(dependency Dependency) bool { return slices.Contains(gone, dependency.Service) }
	for before := -1; before != len(gone); {
		before = len(gone)
		for _, service := range running {
			if !slices.Contains(gone, service.Name) && slices.ContainsFunc(service.DependsOn, isGone) {
				gone = append(gone, service.Name)
			}
		}
	}
	return slices.DeleteFunc(running, func(s Service) bool { return slices.Contains(gone, s.Name) }), gone
}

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
