package compose

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// containerRequest is a service in the Engine API's terms.
type containerRequest struct {
	config  container.Config
	host    container.HostConfig
	network network.NetworkingConfig
	// joined is the service's place on the project's network, if it has one.
	joined *network.EndpointSettings
	// platform is nil for whichever the image has.
	platform *ocispec.Platform
}

func platformOf(text string) *ocispec.Platform {
	if text == "" {
		return nil
	}
	system, rest, _ := strings.Cut(text, "/")
	cpu, variant, _ := strings.Cut(rest, "/")
	return &ocispec.Platform{OS: system, Architecture: cpu, Variant: variant}
}

// take returns a field's value and clears the field, so that what stays was not converted.
func take[T any](field *T) T {
	value := *field
	*field = *new(T)
	return value
}

// untaken names the fields of a struct that still have a value.
func untaken[T any](prefix string, rest T) (names []string) {
	value := reflect.ValueOf(rest)
	for _, field := range reflect.VisibleFields(value.Type()) {
		if held := value.FieldByIndex(field.Index); !field.Anonymous && !isEmpty(held) {
			name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
			names = append(names, prefix+cmp.Or(name, field.Name))
		}
	}
	return names
}

func isEmpty(value reflect.Value) bool {
	kind := value.Kind()
	return value.IsZero() || (kind == reflect.Map || kind == reflect.Slice) && value.Len() == 0
}

// convert refuses a service with a field that it doesn't carry over, or
// compose.yaml would promise more than the container does.
func convert(service types.ServiceConfig) (containerRequest, error) {
	s := &service
	// The caller names the container, and starts services in their order.
	name, _, _ := take(&s.Name), take(&s.ContainerName), take(&s.DependsOn)
	request := containerRequest{config: processConfig(s), host: hostConfig(s), platform: platformOf(take(&s.Platform))}
	var left []string
	if check := take(&s.HealthCheck); check != nil {
		left = append(left, request.addHealthCheck(*check)...)
	}
	if logging := take(&s.Logging); logging != nil {
		request.host.LogConfig = container.LogConfig{Type: logging.Driver, Config: logging.Options}
	}
	for _, volume := range take(&s.Volumes) {
		left = append(left, request.addVolume(volume)...)
	}
	for key, joined := range take(&s.Networks) {
		place := *cmp.Or(joined, &types.ServiceNetworkConfig{})
		request.joined = &network.EndpointSettings{Aliases: append([]string{name}, take(&place.Aliases)...)}
		if address := take(&place.Ipv4Address); address != "" {
			request.joined.IPAMConfig = &network.EndpointIPAMConfig{IPv4Address: address}
		}
		if left = append(left, untaken("networks.", place)...); key != networkKey {
			left = append(left, "networks."+key)
		}
	}
	if left = append(left, untaken("", service)...); len(left) > 0 {
		fields := strings.Join(left, ", ")
		return request, fmt.Errorf("the service %s sets what foundry can't apply: %s", name, fields)
	}
	return request, nil
}

func processConfig(s *types.ServiceConfig) container.Config {
	config := container.Config{
		Image:      take(&s.Image),
		Hostname:   take(&s.Hostname),
		User:       take(&s.User),
		Entrypoint: []string(take(&s.Entrypoint)),
		Cmd:        []string(take(&s.Command)),
		WorkingDir: take(&s.WorkingDir),
		OpenStdin:  take(&s.StdinOpen),
		Tty:        take(&s.Tty),
		StopSignal: take(&s.StopSignal),
		Labels:     maps.Clone(take(&s.Labels)),
	}
	if config.Entrypoint != nil && len(config.Entrypoint) == 0 {
		// An empty list would be taken for the image's own.
		config.Entrypoint = []string{""}
	}
	environment := take(&s.Environment)
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		if value := environment[name]; value != nil {
			config.Env = append(config.Env, name+"="+*value)
		}
	}
	return config
}

func hostConfig(s *types.ServiceConfig) container.HostConfig {
	host := container.HostConfig{
		NetworkMode:    container.NetworkMode(take(&s.NetworkMode)),
		ReadonlyRootfs: take(&s.ReadOnly),
		CapAdd:         take(&s.CapAdd),
		CapDrop:        take(&s.CapDrop),
		SecurityOpt:    take(&s.SecurityOpt),
		Init:           take(&s.Init),
		UsernsMode:     container.UsernsMode(take(&s.UserNSMode)),
		DNS:            take(&s.DNS),
		DNSSearch:      take(&s.DNSSearch),
		ExtraHosts:     slices.Sorted(slices.Values(take(&s.ExtraHosts).AsList(":"))),
		Runtime:        take(&s.Runtime),
		Sysctls:        take(&s.Sysctls),
		ShmSize:        int64(take(&s.ShmSize)),
		RestartPolicy:  container.RestartPolicy{Name: container.RestartPolicyMode(take(&s.Restart))},
		Tmpfs:          map[string]string{},
		Resources: container.Resources{
			Memory:     int64(take(&s.MemLimit)),
			MemorySwap: int64(take(&s.MemSwapLimit)),
			// A float32 of 0.1 is not a tenth, so round to thousandths.
			NanoCPUs: int64(take(&s.CPUS)*1000+0.5) * 1e6,
		},
	}
	if pids := take(&s.PidsLimit); pids > 0 {
		host.PidsLimit = &pids
	}
	for _, tmpfs := range take(&s.Tmpfs) {
		target, options, _ := strings.Cut(tmpfs, ":")
		host.Tmpfs[target] = options
	}
	return host
}

func (r *containerRequest) addHealthCheck(check types.HealthCheckConfig) (left []string) {
	duration := func(d **types.Duration) time.Duration { return time.Duration(*cmp.Or(take(d), new(types.Duration))) }
	r.config.Healthcheck = &container.HealthConfig{
		Test: take(&check.Test), Interval: duration(&check.Interval), Timeout: duration(&check.Timeout),
		StartPeriod: duration(&check.StartPeriod), Retries: int(*cmp.Or(take(&check.Retries), new(uint64))),
	}
	if take(&check.Disable) {
		r.config.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
	}
	return untaken("healthcheck.", check)
}

func (r *containerRequest) addVolume(volume types.ServiceVolumeConfig) (left []string) {
	spelled, bind := volume.String(), *cmp.Or(take(&volume.Bind), &types.ServiceVolumeBind{})
	mounted := mount.Mount{
		Type: mount.Type(take(&volume.Type)), ReadOnly: take(&volume.ReadOnly),
		Source: take(&volume.Source), Target: take(&volume.Target),
	}
	if given := take(&volume.Volume); given != nil {
		options := *given
		mounted.VolumeOptions = &mount.VolumeOptions{NoCopy: take(&options.NoCopy), Labels: take(&options.Labels)}
		left = untaken("volumes.volume.", options)
	}
	if take(&bind.SELinux) != "" {
		// Only the string form can ask for a relabel.
		r.host.Binds = append(r.host.Binds, spelled)
	} else {
		r.host.Mounts = append(r.host.Mounts, mounted)
	}
	return slices.Concat(left, untaken("volumes.", volume), untaken("volumes.bind.", bind))
}

// joinProject puts the container on the project's network, with compose's labels.
func (r *containerRequest) joinProject(project *types.Project, service types.ServiceConfig) error {
	if r.joined != nil {
		name := project.Networks[networkKey].Name
		r.host.NetworkMode = container.NetworkMode(name)
		r.network.EndpointsConfig = map[string]*network.EndpointSettings{name: r.joined}
	}
	settings, err := json.Marshal(service)
	if err != nil {
		return err
	}
	maps.Copy(r.config.Labels, types.Labels{
		composeProject: project.Name,
		composeService: service.Name,
		composeOneOff:  "False",
		composeHash:    fmt.Sprintf("%x", sha256.Sum256(settings)),
		composeNumber:  "1",
		composeDir:     project.WorkingDir,
		composeFiles:   strings.Join(project.ComposeFiles, ","),
	})
	return nil
}
