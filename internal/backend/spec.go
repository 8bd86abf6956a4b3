package backend

import (
	"context"
	"net/netip"
	"time"
)

// MainName is the name of a sandbox's main container, beside those of its services.
const MainName = "dev"

// ID names a container to its back end. It holds the sandbox's id, so no other sandbox ever has it.
type ID string

// ContainerID is the ID of a container of the spec with the given name.
func ContainerID(spec, container string) ID { return ID(spec + "-" + container) }

// Spec describes what a sandbox has in a back end, or a part of that.
type Spec struct {
	// Name holds the sandbox's id. The network has this name.
	Name string
	// File is where the rendered spec is kept.
	File  string
	Owner Owner
	// Endpoint is the back end that Driver.Render is to write it for.
	Endpoint Endpoint
	// Subnet is that of the sandbox's network, which leads nowhere. Without one, the network must exist.
	Subnet  netip.Prefix
	Volumes []string
	// SharedVolumes belong to the home, and outlast the sandbox.
	SharedVolumes []string
	Main          *Container
	Services      []Service
	// Gateway is only for a GatewayRunner.
	Gateway *Gateway
	// Accept is what the back end may leave out of the network.
	Accept []Weakness
}

// Container is a main or helper container. It has no privileges, and empty folders
// in memory at /tmp, /var/tmp and /run.
type Container struct {
	Name, Image, Hostname        string
	User, WorkingDir, StopSignal string
	// Entrypoint and Command are nil for the image's own.
	Entrypoint, Command []string
	Env                 map[string]string
	Mounts              []Mount
	// Uploads are for a helper or a service.
	Uploads []Upload
	Limits  Limits
	// Aliases are further names on the sandbox's network.
	Aliases []string
	// Init puts the back end's own init process above the entrypoint.
	Init bool
	// Stdin gives the entrypoint a stdin that stays open.
	Stdin bool
	// HostUsers keeps user ids as the host has them, where Facts.Remapped says that they are shifted.
	HostUsers bool
	// WritableRoot lets it change its image's files, as far as their modes allow. Otherwise its root is read-only.
	WritableRoot bool
	// MayChown lets its root user give files away, and MayChangeAnyFile also read and change those of others.
	MayChown, MayChangeAnyFile bool
	// ID, if set, is what a helper is known by.
	ID ID
	// Runtime is one of Facts.Runtimes, or "" for the back end's usual one. So it is, too, with UsualRuntime.
	Runtime      string
	UsualRuntime bool
	// Accept is what the back end may leave out. Anything else that it drops, or warns of, is an error.
	Accept []Weakness
	// Address, if set, is its own on the sandbox's network, and Hosts are further entries of its /etc/hosts.
	Address netip.Addr
	Hosts   map[string]netip.Addr
	// Network is for a helper that proves isolation: the Name of a spec whose network it joins, or HostNetwork.
	Network string
}

// Service is a container of a stock image. Its root is writable, and its root user can take over
// a data folder and become another user, but can't forge packets or change its routes.
type Service struct {
	Container
	ReadOnly, TTY bool
	// Platform is OS/CPU[/VARIANT], or "" for whichever its image has.
	Platform string
	// Restart starts it again when it fails.
	Restart bool
	// Tmpfs are folders in memory, as TARGET[:OPTIONS].
	Tmpfs []string
	// Health is nil for the image's own check.
	Health *HealthCheck
	// Needs are for the rendered spec. Whoever starts the services keeps their order.
	Needs []Need
}

// Mount is a path of the host's, or a volume, inside a container.
type Mount struct {
	Source, Target string
	// Volume says that Source is one of a spec's volumes, or "" for a new one that goes with the container.
	Volume bool
	// NoCopy keeps an empty volume from beginning with what the image has at Target.
	NoCopy bool
	// File says that Source is a file of the host's, and no folder.
	File     bool
	ReadOnly bool
	// Relabel changes Source's SELinux label, so that containers may use it.
	Relabel bool
}

// Limits bound a container. Zero is no limit, or for SharedMemory the back end's default.
type Limits struct {
	// Memory includes swap. Both sizes are in bytes.
	Memory, SharedMemory int64
	CPUs                 float64
	PIDs                 int64
}

// HealthCheck tells whether a service works. What is zero is the image's, or the back end's default.
type HealthCheck struct {
	Test        []string
	Interval    time.Duration
	Timeout     time.Duration
	StartPeriod time.Duration
	Retries     uint64
}

// Need is another service that has to come first.
type Need struct {
	Service   string
	Condition string
	Optional  bool
}

// The conditions of a Need, as compose files spell them.
const (
	NeedStarted   = "service_started"
	NeedHealthy   = "service_healthy"
	NeedCompleted = "service_completed_successfully"
)

// SubnetLister is a back end whose networks take their addresses from the host's.
type SubnetLister interface {
	// Subnets lists the address ranges of all its networks, foundry's or not.
	Subnets(ctx context.Context) ([]netip.Prefix, error)
}
