package compose

import (
	"net/netip"
	"path/filepath"

	"github.com/compose-spec/compose-go/v2/types"
)

// The names of the agent's service and of the one network, within a project.
const (
	DevService = "dev"
	Network    = "sandbox"
)

// NewProject returns a project, to be stored at file, with an isolated network and no services.
func NewProject(name, file string, owner Owner, subnet netip.Prefix) *types.Project {
	return &types.Project{
		Name:         name,
		WorkingDir:   filepath.Dir(file),
		ComposeFiles: []string{file},
		Services:     types.Services{},
		Networks: types.Networks{Network: {
			Name:     name,
			Driver:   "bridge",
			Internal: true,
			// An internal network alone still reaches the host's services, by the bridge's address.
			DriverOpts: types.Options{"com.docker.network.bridge.inhibit_ipv4": "true"},
			EnableIPv6: new(false),
			Ipam:       types.IPAMConfig{Config: []*types.IPAMPool{{Subnet: subnet.String()}}},
			Labels:     owner.Labels(),
		}},
	}
}

// Hardened returns a service with a read-only root and no privileges, on no network.
func Hardened(name, image string, owner Owner) types.ServiceConfig {
	return types.ServiceConfig{
		Name: name,
		ContainerSpec: types.ContainerSpec{
			Image:       image,
			ReadOnly:    true,
			CapDrop:     []string{"ALL"},
			SecurityOpt: []string{"no-new-privileges:true"},
			Init:        new(true),
			Tmpfs:       types.StringList{"/tmp:exec,mode=1777", "/var/tmp:exec,mode=1777", "/run:mode=1777"},
			NetworkMode: "none",
			Logging:     boundedLog(),
			Labels:      owner.Labels(),
		},
		WorkloadSpec: types.WorkloadSpec{HealthCheck: &types.HealthCheckConfig{Disable: true}},
	}
}

// Bind returns a mount of a host path.
func Bind(source, target string, readOnly bool) types.ServiceVolumeConfig {
	return types.ServiceVolumeConfig{Type: types.VolumeTypeBind, Source: source, Target: target, ReadOnly: readOnly}
}

// boundedLog keeps a container's output small and on this machine, whatever the engine's default.
func boundedLog() *types.LoggingConfig {
	return &types.LoggingConfig{Driver: "json-file", Options: types.Options{"max-size": "10m", "max-file": "2"}}
}
