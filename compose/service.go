package compose

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/volume"
	"github.com/docker/docker/pkg/stdcopy"
	"github.com/docker/go-connections/nat"
)

// Confined returns a service for a stock image, on the project's network. Its
// root user can take over a data folder and become another user, and no more:
// without NET_RAW and NET_ADMIN it can't forge packets or change its routes.
func Confined(name, image string, owner Owner) types.ServiceConfig {
	return types.ServiceConfig{
		Name: name,
		ContainerSpec: types.ContainerSpec{
			Image:       image,
			CapDrop:     []string{"ALL"},
			CapAdd:      []string{"CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "NET_BIND_SERVICE", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"},
			SecurityOpt: []string{"no-new-privileges:true"},
			// Nothing listens here. With no server set, some engines forward queries outside.
			DNS: types.StringList{"127.0.0.2"}, DNSSearch: types.StringList{"."},
			Labels: owner.Labels(), Logging: boundedLog(),
		},
	}
}

// Volume returns a mount of a named volume.
func Volume(name, target string, readOnly bool) types.ServiceVolumeConfig {
	return types.ServiceVolumeConfig{Type: types.VolumeTypeVolume, Source: name, Target: target, ReadOnly: readOnly}
}

// CreateVolumes makes those of the project's volumes that don't exist.
func (e *Engine) CreateVolumes(ctx context.Context, project *types.Project) error {
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	for key, config := range project.Volumes {
		labels := maps.Clone(config.Labels)
		labels[composeProject], labels[composeVolume] = project.Name, key
		if _, err := e.api.VolumeCreate(ctx, volume.CreateOptions{Name: config.Name, Labels: labels}); err != nil {
			return e.failure("create the volume "+config.Name, err)
		}
	}
	return nil
}

// Progress is how far a service has come.
type Progress struct {
	Exists, Running, Paused bool
	// Ended is set once it has run, and won't be started again by the engine.
	Ended    bool
	ExitCode int
	Restarts int
	// Checked says that it has a health check, whose last output is Verdict.
	Checked, Healthy, Unhealthy bool
	Verdict                     string
}

// Progress asks after a service's container.
func (e *Engine) Progress(ctx context.Context, name string) (Progress, error) {
	found, err := e.api.ContainerInspect(ctx, name)
	if IsGone(err) {
		return Progress{}, nil
	}
	if err != nil {
		return Progress{}, e.failure("inspect the container", err)
	}
	state := found.State
	progress := Progress{
		Exists: true, Running: state.Running && !state.Restarting, Paused: state.Paused, Ended: state.Status == container.StateExited,
		ExitCode: state.ExitCode, Restarts: found.RestartCount,
	}
	if health := state.Health; health != nil {
		progress.Checked, progress.Healthy, progress.Unhealthy = true, health.Status == container.Healthy, health.Status == container.Unhealthy
		if len(health.Log) > 0 {
			progress.Verdict = strings.TrimSpace(health.Log[len(health.Log)-1].Output)
		}
	}
	return progress, nil
}

// LastOutput returns the last lines that a container printed.
func (e *Engine) LastOutput(ctx context.Context, name string, tty bool) (string, error) {
	ctx = withLimits(ctx, limits{silence: questionLimits.silence, reply: 4 << 20})
	logs, err := e.api.ContainerLogs(ctx, name, container.LogsOptions{ShowStdout: true, ShowStderr: true, Tail: "20"})
	if err != nil {
		return "", e.failure("read the container's output", err)
	}
	defer logs.Close()
	var text bytes.Buffer
	if tty {
		_, err = text.ReadFrom(logs)
	} else {
		_, err = stdcopy.StdCopy(&text, &text, logs)
	}
	return strings.TrimSpace(text.String()), err
}

// ImageConfig is what an image says of its containers.
type ImageConfig struct {
	Env     map[string]string
	Volumes []string
	// Ports are the exposed TCP ports.
	Ports []uint16
}

// ImageConfig looks into an image that the engine has.
func (e *Engine) ImageConfig(ctx context.Context, name string) (ImageConfig, error) {
	found, err := e.api.ImageInspect(ctx, name)
	if err != nil || found.Config == nil {
		return ImageConfig{Env: map[string]string{}}, e.failure("look into the image "+name, err)
	}
	config := ImageConfig{Env: types.NewMapping(found.Config.Env), Volumes: slices.Sorted(maps.Keys(found.Config.Volumes))}
	for _, exposed := range slices.Sorted(maps.Keys(found.Config.ExposedPorts)) {
		if port := nat.Port(exposed); port.Proto() == "tcp" {
			config.Ports = append(config.Ports, uint16(port.Int()))
		}
	}
	return config, nil
}
