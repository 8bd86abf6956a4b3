// Package services turns compose files into the containers that run beside a
// sandbox. A Service has no field for what a sandbox must not have, so nothing
// that a file asks for gets through by being overlooked. It talks to no engine,
// and reads files only through a fileset.Set.
package services

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"foundry/internal/image/imagebuild"
	"foundry/internal/project/fileset"
)

// Service is one container. It is stored.
type Service struct {
	Name    string             `json:"name"`
	Aliases []string           `json:"aliases,omitempty"`
	Image   string             `json:"image"`
	ImageID string             `json:"image_id"`
	Build   *imagebuild.Recipe `json:"build,omitempty"`
	// Platform is OS/CPU[/VARIANT], or "" for whichever its image has.
	Platform string `json:"platform,omitempty"`
	// PullAsUser lets the pull of its image use the user's registry login and proxy.
	PullAsUser bool `json:"pull_as_user,omitempty"`

	// Entrypoint and Command are nil for the image's own.
	Entrypoint []string          `json:"entrypoint"`
	Command    []string          `json:"command"`
	Env        map[string]string `json:"env,omitempty"`
	Hostname   string            `json:"hostname,omitempty"`
	User       string            `json:"user,omitempty"`
	WorkingDir string            `json:"working_dir,omitempty"`
	StopSignal string            `json:"stop_signal,omitempty"`
	Init       bool              `json:"init,omitempty"`
	ReadOnly   bool              `json:"read_only,omitempty"`
	Stdin      bool              `json:"stdin,omitempty"`
	TTY        bool              `json:"tty,omitempty"`
	// Restart starts it again when it fails.
	Restart bool    `json:"restart,omitempty"`
	Memory  int64   `json:"memory,omitempty"`
	CPUs    float64 `json:"cpus,omitempty"`
	PIDs    int64   `json:"pids,omitempty"`
	ShmSize int64   `json:"shm_size,omitempty"`

	Volumes   []Volume     `json:"volumes,omitempty"`
	Copies    []Copy       `json:"copies,omitempty"`
	Tmpfs     []string     `json:"tmpfs,omitempty"`
	Health    *Health      `json:"health,omitempty"`
	DependsOn []Dependency `json:"needs,omitempty"`

	Ports []Port `json:"-"`
	// SharesLocalhost says that the file gives it and the dev container one network stack.
	SharesLocalhost bool `json:"-"`
	// Exposed are the ports that it listens on without publishing them.
	Exposed  []uint16 `json:"-"`
	Profiles []string `json:"-"`
	// ImageVariable names a variable in Image whose value comes from one of Source.Included, or is "".
	ImageVariable string `json:"-"`
	// Source is where it was described.
	Source *Source `json:"-"`
	// Refused is what it asked for that would weaken the sandbox, and Rewritten
	// what it gets in another way. Ignored are keys that have no effect.
	Refused, Rewritten, Ignored []string `json:"-"`
	// Problem is why it can't be used, which matters only if it is.
	Problem error `json:"-"`

	// Workspace is where it mounts the top of its files, or "".
	Workspace string `json:"-"`
	// parentMount is where it mounts a folder that holds that top.
	parentMount string
	// hostMounts are the targets of the host's files that it asked for, and unwritable those of the
	// copied folders that it asked to write. Choose reports both, once it knows which is the dev container.
	hostMounts, unwritable []string
	// sharesWith names the service whose network stack the file gives it.
	sharesWith string
}

// Volume is a folder on the engine's disk, that lives as long as the sandbox.
type Volume struct {
	// Name is the same for those who share it.
	Name     string `json:"name"`
	Target   string `json:"target"`
	ReadOnly bool   `json:"read_only,omitempty"`
}

// Copy is a file or folder that is mounted read-only, from a copy.
type Copy struct {
	// Dir is the host folder that Name lies in, or "" for the repository's commit.
	Dir string `json:"dir,omitempty"`
	// Only, if not nil, picks the files of Dir that may be copied.
	Only *fileset.Selection `json:"only,omitempty"`
	// Name is "" for a file whose text is Content.
	Name    string `json:"name,omitempty"`
	Content string `json:"content,omitempty"`
	Folder  bool   `json:"folder,omitempty"`
	Target  string `json:"target"`
}

// Health is a health check. What is zero is the image's, or Docker's default.
type Health struct {
	Test        []string      `json:"test,omitempty"`
	Interval    time.Duration `json:"interval,omitempty"`
	Timeout     time.Duration `json:"timeout,omitempty"`
	StartPeriod time.Duration `json:"start_period,omitempty"`
	Retries     uint64        `json:"retries,omitempty"`
}

// Dependency is another service that has to come first.
type Dependency struct {
	Service string `json:"service"`
	// Condition is what to wait for, as in compose's depends_on.
	Condition string `json:"condition"`
	Optional  bool   `json:"optional,omitempty"`
}

// Port leads from the dev container's localhost to a service's own port.
type Port struct{ Published, Target uint16 }

// OwnVolume returns the volume at target that no one else shares.
func OwnVolume(service, target string) Volume {
	return Volume{Name: service + ":" + target, Target: target}
}

// Mounts reports whether the service has any mount at target.
func (s Service) Mounts(target string) bool {
	target = path.Clean(target)
	isTmpfs := func(spec string) bool { return spec == target || strings.HasPrefix(spec, target+":") }
	return slices.ContainsFunc(s.Volumes, func(v Volume) bool { return v.Target == target }) ||
		slices.ContainsFunc(s.Copies, func(c Copy) bool { return c.Target == target }) ||
		slices.ContainsFunc(s.Tmpfs, isTmpfs)
}

// Limits are what a container may use. Zero is no limit.
type Limits struct {
	Memory int64
	CPUs   float64
	PIDs   int64
}

// The least limits that an engine starts a container with. It takes a far smaller share of a CPU for no limit.
const (
	leastMemory = 6 << 20
	leastCPUs   = 0.01
	leastPIDs   = 32
)

// Limits returns the service's own limits where they are below the sandbox's.
func (s Service) Limits(sandbox Limits) Limits {
	return Limits{
		lower(s.Memory, sandbox.Memory, leastMemory), lower(s.CPUs, sandbox.CPUs, leastCPUs),
		lower(s.PIDs, sandbox.PIDs, leastPIDs),
	}
}

func lower[T int64 | float64](own, sandbox, least T) T {
	if own > 0 {
		return max(least, min(own, cmp.Or(sandbox, own)))
	}
	return sandbox
}

// Share returns the limits with which the services together stay within the sandbox's.
func Share(all []Service, sandbox Limits) []Limits {
	limits := make([]Limits, len(all))
	var memory, pids []*int64
	var cpus []*float64
	for i, service := range all {
		limits[i] = service.Limits(sandbox)
		memory, cpus = append(memory, &limits[i].Memory), append(cpus, &limits[i].CPUs)
		pids = append(pids, &limits[i].PIDs)
	}
	divide(memory, sandbox.Memory, leastMemory)
	divide(cpus, sandbox.CPUs, leastCPUs)
	divide(pids, sandbox.PIDs, leastPIDs)
	return limits
}

// divide leaves each what it asks for if that is below an equal part, and splits the rest among the others.
func divide[T int64 | float64](asked []*T, total, least T) {
	if total == 0 {
		return
	}
	slices.SortStableFunc(asked, func(a, b *T) int { return cmp.Compare(*a, *b) })
	for i, amount := range asked {
		*amount = min(*amount, max(least, total/T(len(asked)-i)))
		total -= *amount
	}
}
