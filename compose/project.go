package compose

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/compose-spec/compose-go/v2/types"
	"go.yaml.in/yaml/v3"

	"foundry/internal/backend"
)

// networkKey names the one network within a project.
const networkKey = "sandbox"

const relayDNS = "127.0.0.2"

// lowPortsForAll lets a relay listen for DNS and HTTP without a capability.
func lowPortsForAll() types.Mapping { return types.Mapping{"net.ipv4.ip_unprivileged_port_start": "0"} }

// projectOf is the only translation of a spec, so compose.yaml shows just what the engine is asked for.
func projectOf(spec backend.Spec) *types.Project {
	project := &types.Project{
		Name:         spec.Name,
		WorkingDir:   filepath.Dir(spec.File),
		ComposeFiles: []string{spec.File},
		Services:     types.Services{},
		Volumes:      types.Volumes{},
		Networks: types.Networks{networkKey: {
			Name:     spec.Name,
			Driver:   "bridge",
			Internal: true,
			// An internal network alone still reaches the host's services, by the bridge's address.
			DriverOpts: types.Options{"com.docker.network.bridge.inhibit_ipv4": "true"},
			EnableIPv6: new(false),
			Ipam:       types.IPAMConfig{Config: []*types.IPAMPool{{Subnet: spec.Subnet.String()}}},
			Labels:     labelsOf(spec.Owner),
		}},
	}
	for _, name := range spec.Volumes {
		project.Volumes[name] = types.VolumeConfig{Name: name, Labels: labelsOf(spec.Owner)}
	}
	for _, name := range spec.SharedVolumes {
		project.Volumes[name] = types.VolumeConfig{Name: name, External: true}
	}
	add := func(from backend.Container, service types.ServiceConfig, place *types.ServiceNetworkConfig) {
		if from.Address.IsValid() {
			place = &types.ServiceNetworkConfig{Aliases: from.Aliases, Ipv4Address: from.Address.String()}
		}
		service.ContainerName = string(backend.ContainerID(spec.Name, service.Name))
		service.Networks = map[string]*types.ServiceNetworkConfig{networkKey: place}
		// With no server set, some engines forward queries outside. In the main container the relay answers here.
		service.DNS, service.DNSSearch = types.StringList{relayDNS}, types.StringList{"."}
		project.Services[service.Name] = service
	}
	if main := spec.Main; main != nil {
		service := hardened(*main, spec.Owner)
		service.Sysctls = lowPortsForAll()
		var place *types.ServiceNetworkConfig
		if len(main.Aliases) > 0 {
			place = &types.ServiceNetworkConfig{Aliases: main.Aliases}
		}
		add(*main, service, place)
	}
	for _, service := range spec.Services {
		add(service.Container, stock(service, spec.Owner), &types.ServiceNetworkConfig{Aliases: service.Aliases})
	}
	return project
}

// unprivileged is what all containers have in common.
func unprivileged(from backend.Container, owner backend.Owner) (to types.ServiceConfig) {
	to.Name, to.Image, to.Hostname, to.Labels = from.Name, from.Image, from.Hostname, labelsOf(owner)
	to.User, to.WorkingDir, to.StopSignal = from.User, from.WorkingDir, from.StopSignal
	to.Entrypoint, to.Command, to.Init, to.StdinOpen = from.Entrypoint, from.Command, &from.Init, from.Stdin
	to.Environment = types.Mapping(from.Env).ToMappingWithEquals()
	to.CapDrop, to.SecurityOpt = []string{"ALL"}, []string{"no-new-privileges:true"}
	to.MemLimit, to.MemSwapLimit = types.UnitBytes(from.Limits.Memory), types.UnitBytes(from.Limits.Memory)
	to.CPUS, to.PidsLimit = float32(from.Limits.CPUs), from.Limits.PIDs
	to.ShmSize = types.UnitBytes(from.Limits.SharedMemory)
	// Its output stays small and on this machine, whatever the engine's default.
	to.Logging = &types.LoggingConfig{Driver: "json-file", Options: types.Options{"max-size": "10m", "max-file": "2"}}
	if !from.UsualRuntime {
		to.Runtime = from.Runtime
	}
	if len(from.Hosts) > 0 {
		to.ExtraHosts = types.HostsList{}
		for name, address := range from.Hosts {
			to.ExtraHosts[name] = []string{address.String()}
		}
	}
	if from.HostUsers {
		to.UserNSMode = "host"
	}
	for _, mount := range from.Mounts {
		volume := types.ServiceVolumeConfig{
			Type: types.VolumeTypeBind, Source: mount.Source, Target: mount.Target, ReadOnly: mount.ReadOnly,
		}
		if mount.Volume {
			volume.Type, volume.Volume = types.VolumeTypeVolume, volumeOptions(mount, owner)
		} else if mount.Relabel {
			volume.Bind = &types.ServiceVolumeBind{SELinux: types.SELinuxShared}
		}
		to.Volumes = append(to.Volumes, volume)
	}
	return to
}

func volumeOptions(mount backend.Mount, owner backend.Owner) *types.ServiceVolumeVolume {
	switch {
	case mount.Source == "":
		// `docker rm` leaves it behind, and cleanup then goes by these.
		return &types.ServiceVolumeVolume{NoCopy: mount.NoCopy, Labels: types.Mapping(labelsOf(owner))}
	case mount.NoCopy:
		return &types.ServiceVolumeVolume{NoCopy: true}
	}
	return nil
}

// hardened is a main or helper container.
func hardened(from backend.Container, owner backend.Owner) types.ServiceConfig {
	to := unprivileged(from, owner)
	to.ReadOnly, to.HealthCheck = !from.WritableRoot, &types.HealthCheckConfig{Disable: true}
	to.Tmpfs = types.StringList{"/tmp:exec,mode=1777", "/var/tmp:exec,mode=1777", "/run:mode=1777"}
	if uid, gid, ok := strings.Cut(from.User, ":"); ok && from.WritableRoot {
		// Services need /run, and an older runc gives it the mode of the image's folder.
		to.Tmpfs[2] += ",uid=" + uid + ",gid=" + gid
	}
	if from.MayChangeAnyFile {
		to.CapAdd = []string{"CHOWN", "DAC_OVERRIDE", "FOWNER"}
	} else if from.MayChown {
		to.CapAdd = []string{"CHOWN"}
	}
	return to
}

// stock is a service's container. It lacks NET_RAW and NET_ADMIN.
func stock(from backend.Service, owner backend.Owner) types.ServiceConfig {
	to := unprivileged(from.Container, owner)
	to.CapAdd = []string{
		"CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "NET_BIND_SERVICE", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
	}
	to.ReadOnly, to.Tty, to.Tmpfs, to.DependsOn = from.ReadOnly, from.TTY, from.Tmpfs, types.DependsOnConfig{}
	to.Platform = from.Platform
	if from.Restart {
		// With "always", the engine would start it without its sandbox.
		to.Restart = types.RestartPolicyOnFailure
	}
	if check := from.Health; check != nil {
		to.HealthCheck = &types.HealthCheckConfig{
			Test: check.Test, Retries: &check.Retries, Interval: new(types.Duration(check.Interval)),
			Timeout: new(types.Duration(check.Timeout)), StartPeriod: new(types.Duration(check.StartPeriod)),
		}
	}
	for _, need := range from.Needs {
		to.DependsOn[need.Service] = types.ServiceDependency{Condition: need.Condition, Required: !need.Optional}
	}
	return to
}

// Render writes a spec as a compose file. It goes by way of JSON, since the
// library's YAML can't be read back when a value of several lines begins with a tab.
func (Driver) Render(spec backend.Spec) ([]byte, error) {
	plain, err := projectOf(spec).MarshalJSON()
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(plain))
	decoder.UseNumber()
	top, err := readNode(decoder, false)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	const comment = "Written by foundry from state.json. Changes here have no effect."
	document := &yaml.Node{Kind: yaml.DocumentNode, HeadComment: comment, Content: []*yaml.Node{top}}
	if err := encoder.Encode(document); err != nil {
		return nil, err
	}
	err = encoder.Close()
	return out.Bytes(), err
}

// readNode turns the next JSON value into YAML, with its keys in their order.
func readNode(decoder *json.Decoder, isKey bool) (*yaml.Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch value := token.(type) {
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}, nil
	case string:
		return textNode(value, isKey), nil
	case json.Delim:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		if value == '{' {
			node.Kind = yaml.MappingNode
		}
		for decoder.More() {
			child, err := readNode(decoder, node.Kind == yaml.MappingNode && len(node.Content)%2 == 0)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err := decoder.Token()
		return node, err
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}, nil
}

func textNode(text string, isKey bool) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	if !isKey {
		// Compose would take a single dollar sign for a variable.
		node.Value = strings.ReplaceAll(text, "$", "$$")
	}
	if strings.ContainsFunc(text, func(c rune) bool { return !unicode.IsPrint(c) }) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
