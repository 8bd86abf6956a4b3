package backend

import (
	"context"
	"errors"
	"time"
)

// Owner is whom a resource belongs to. As a filter, an ID is all that counts, for
// a name is used again. Without one it takes what the home has, under Name if that is set.
type Owner struct {
	Home string
	// FormerHome, if set, is another id of the same home. Nothing new gets it as a label.
	FormerHome string
	ID         string
	Name       string
	// Anyone makes a filter take the resources of every home.
	Anyone bool
}

// Owns reports whether the filter o takes a resource that is labelled as other's.
func (o Owner) Owns(other Owner) bool {
	if o.Anyone || o.ID != "" {
		return o.Anyone || other.ID == o.ID
	}
	sameHome := other.Home != "" && (other.Home == o.Home || other.Home == o.FormerHome)
	return sameHome && (o.Name == "" || other.Name == o.Name)
}

// Kind is a kind of resource.
type Kind string

// The kinds, in the order in which they can be removed. Only Builder lists images.
const (
	KindContainer Kind = "container"
	KindNetwork   Kind = "network"
	KindVolume    Kind = "volume"
	KindImage     Kind = "image"
)

// Resource is something in a back end that foundry has made.
type Resource struct {
	Kind Kind
	// ID is the back end's own. A container's Name is its ContainerID, and either will do in a call.
	ID    ID
	Name  string
	Owner Owner
	// Status is a container's, of which List sets only Exists, Running, Paused and Lost.
	Status Status
}

// Status is the state of one container.
type Status struct {
	// A paused container counts as running. One that waits for its restart doesn't.
	Exists, Running, Paused bool
	// Ended is set once it has run, and won't be started again by the back end.
	Ended    bool
	ExitCode int
	Restarts int
	// OutOfMemory says that the kernel has killed one of its processes for memory.
	OutOfMemory bool
	// Lost, if set, says how the back end has taken it away, as in "was evicted". It takes no more commands, but its
	// programs may write on until Stop.
	Lost string
	// Checked says that it has a health check, which last printed CheckOutput.
	Checked, Healthy, Unhealthy bool
	CheckOutput                 string
}

// RemoveAll removes an owner's resources of the given kinds, and goes on after a failure.
func RemoveAll(ctx context.Context, b Backend, owner Owner, kinds ...Kind) error {
	resources, err := b.List(ctx, owner, kinds...)
	for _, resource := range resources {
		err = errors.Join(err, b.Remove(ctx, resource))
	}
	return err
}

// Meter is a back end that can measure a running container.
type Meter interface {
	// Usage takes one sample, and doesn't wait for a second.
	Usage(ctx context.Context, id ID) (Usage, error)
}

// Usage is what a running container has used, at one moment.
type Usage struct {
	At time.Time
	// CPU adds up from the container's start.
	CPU time.Duration
	// Memory is in bytes, less the file caches that the kernel can drop.
	Memory uint64
}

// CoresSince returns how many cores were busy on average since an earlier
// measurement. It is not ok if there was none, or a restart came between.
func (u Usage) CoresSince(earlier Usage) (cores float64, ok bool) {
	if earlier.At.IsZero() || !u.At.After(earlier.At) || u.CPU < earlier.CPU {
		return 0, false
	}
	return float64(u.CPU-earlier.CPU) / float64(u.At.Sub(earlier.At)), true
}
