package compose

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"
)

// containerRequest is a service in the Engine API's terms.
type containerRequest struct {
	config  container.Config
	host    container.HostConfig
	network network.NetworkingConfig
}

func convert(service types.ServiceConfig) containerRequest {
	request := containerRequest{
		config: container.Config{
			Image:      service.Image,
			Hostname:   service.Hostname,
			User:       service.User,
			Entrypoint: []string(service.Entrypoint),
			Cmd:        []string(service.Command),
			WorkingDir: service.WorkingDir,
			OpenStdin:  service.StdinOpen,
			StopSignal: service.StopSignal,
			Labels:     maps.Clone(service.Labels),
		},
		host: container.HostConfig{
			NetworkMode:    container.NetworkMode(service.NetworkMode),
			ReadonlyRootfs: service.ReadOnly,
			CapDrop:        service.CapDrop,
			SecurityOpt:    service.SecurityOpt,
			Init:           service.Init,
			UsernsMode:     container.UsernsMode(service.UserNSMode),
			DNS:            service.DNS,
			DNSSearch:      service.DNSSearch,
			Sysctls:        service.Sysctls,
			ShmSize:        int64(service.ShmSize),
			Tmpfs:          map[string]string{},
			Resources: container.Resources{
				Memory:     int64(service.MemLimit),
				MemorySwap: int64(service.MemSwapLimit),
				// A float32 of 0.1 is not a tenth, so round to thousandths.
				NanoCPUs: int64(service.CPUS*1000+0.5) * 1e6,
			},
		},
	}
	if service.PidsLimit > 0 {
		request.host.PidsLimit = &service.PidsLimit
	}
	if service.HealthCheck != nil && service.HealthCheck.Disable {
		request.config.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
	}
	for _, name := range slices.Sorted(maps.Keys(service.Environment)) {
		if value := service.Environment[name]; value != nil {
			request.config.Env = append(request.config.Env, name+"="+*value)
		}
	}
	for _, tmpfs := range service.Tmpfs {
		target, options, _ := strings.Cut(tmpfs, ":")
		request.host.Tmpfs[target] = options
	}
	for _, volume := range service.Volumes {
		request.addVolume(volume)
	}
	request.addServiceSettings(service)
	return request
}

func (r *containerRequest) addVolume(volume types.ServiceVolumeConfig) {
	if volume.Bind != nil && volume.Bind.SELinux != "" {
		// Only the string form can ask for a relabel.
		r.host.Binds = append(r.host.Binds, volume.String())
		return
	}
	r.host.Mounts = append(r.host.Mounts, mount.Mount{
		Type: mount.Type(volume.Type), Source: volume.Source, Target: volume.Target, ReadOnly: volume.ReadOnly,
	})
}

// joinProject puts the container on the project's network, with compose's labels.
func (r *containerRequest) joinProject(project *types.Project, service types.ServiceConfig) error {
	if joined, ok := service.Networks[Network]; ok {
		name := project.Networks[Network].Name
		r.host.NetworkMode = container.NetworkMode(name)
		aliases := []string{service.Name}
		if joined != nil {
			aliases = append(aliases, joined.Aliases...)
		}
		r.network.EndpointsConfig = map[string]*network.EndpointSettings{name: {Aliases: aliases}}
	}
	settings, err := json.Marshal(service)
	if err != nil {
		return err
	}
	hash := sha256.Sum256(settings)
	maps.Copy(r.config.Labels, types.Labels{
		composeProject: project.Name,
		composeService: service.Name,
		composeOneOff:  "False",
		composeHash:    hex.EncodeToString(hash[:]),
		composeNumber:  "1",
		composeDir:     project.WorkingDir,
		composeFiles:   strings.Join(project.ComposeFiles, ","),
	})
	return nil
}
