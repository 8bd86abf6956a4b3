package compose

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/compose-spec/compose-go/v2/types"

	"foundry/internal/backend"
	"foundry/internal/progress"
)

// The rest of this file serves the callers that don't use package backend yet.
const (
	DevService      = backend.MainName
	Network         = networkKey
	ImageRepository = backend.ImageRepository
	CodeRefused     = backend.CodeRefused
	CodeUnseen      = backend.CodeUnseen
	KindContainer   = backend.KindContainer
	KindVolume      = backend.KindVolume
)

type (
	Endpoint  = backend.Endpoint
	Facts     = backend.Facts
	Build     = backend.Build
	Usage     = backend.Usage
	Condition = backend.Status
	Owner     backend.Owner
)

var (
	ErrSubnetTaken = backend.ErrSubnetTaken
	GiveUpAfter    = backend.GiveUpAfter
	FindEndpoint   = Driver{}.Find
)

type Engine struct {
	*Docker
	Endpoint Endpoint
}

type Resource struct {
	Kind      backend.Kind
	ID, Name  string
	Owner     backend.Owner
	Condition Condition
}

type Progress struct {
	backend.Status
	Verdict string
}

func Connect(ctx context.Context, endpoint Endpoint, report progress.Reporter) (*Engine, error) {
	opened, err := Driver{}.Open(ctx, endpoint, report)
	if err != nil {
		return nil, err
	}
	return &Engine{opened.(*Docker), endpoint}, nil
}

func IsNotRunning(err error) bool             { return errors.Is(err, backend.ErrNotRunning) }
func (o Owner) Labels() types.Labels          { return labelsOf(backend.Owner(o)) }
func (e *Engine) Unseen(evidence error) error { return backend.Unseen(e.Endpoint, evidence) }
func (e *Engine) Start(ctx context.Context, id string) error {
	return e.Docker.Start(ctx, backend.ID(id))
}
func (e *Engine) Pause(ctx context.Context, id string) error {
	return e.Docker.Pause(ctx, backend.ID(id))
}
func (e *Engine) Unpause(ctx context.Context, id string) error {
	return e.Docker.Unpause(ctx, backend.ID(id))
}
func (e *Engine) Kill(ctx context.Context, id string) error { return e.Stop(ctx, id, 0) }
func (e *Engine) Stop(ctx context.Context, id string, grace time.Duration) error {
	return e.Docker.Stop(ctx, backend.ID(id), grace)
}
func (e *Engine) Inspect(ctx context.Context, id string) (Condition, error) {
	return e.Docker.Inspect(ctx, backend.ID(id))
}
func (e *Engine) Usage(ctx context.Context, id string) (Usage, error) {
	return e.Docker.Usage(ctx, backend.ID(id))
}
func (e *Engine) LastOutput(ctx context.Context, id string, _ bool) (string, error) {
	return e.Logs(ctx, backend.ID(id))
}
func (e *Engine) Progress(ctx context.Context, id string) (Progress, error) {
	status, err := e.Inspect(ctx, id)
	return Progress{status, status.CheckOutput}, err
}
func (e *Engine) CreateNetwork(ctx context.Context, project *types.Project) error {
	return e.createNetwork(ctx, project)
}
func (e *Engine) CreateContainer(ctx context.Context, project *types.Project, name string) error {
	return e.createService(ctx, project, project.Services[name])
}
func (e *Engine) CreateVolumes(ctx context.Context, project *types.Project) error {
	labels := project.Networks[networkKey].Labels
	owner := backend.Owner{Home: labels[labelHome], ID: labels[labelID], Name: labels[labelName]}
	return e.Apply(ctx, backend.Spec{Name: project.Name, Owner: owner, Volumes: project.VolumeNames()})
}
func NewProject(name, file string, owner Owner, subnet netip.Prefix) *types.Project {
	return projectOf(backend.Spec{Name: name, File: file, Owner: backend.Owner(owner), Subnet: subnet})
}
func resources(found []backend.Resource, err error) (all []Resource, _ error) {
	for _, r := range found {
		all = append(all, Resource{r.Kind, string(r.ID), r.Name, r.Owner, r.Status})
	}
	return all, err
}
func (e *Engine) Containers(ctx context.Context, owner Owner) ([]Resource, error) {
	return resources(e.List(ctx, backend.Owner(owner), KindContainer))
}
func (e *Engine) AllContainers(ctx context.Context) ([]Resource, error) {
	return e.Containers(ctx, Owner{Anyone: true})
}
func (e *Engine) Resources(ctx context.Context, owner Owner) ([]Resource, error) {
	return resources(e.List(ctx, backend.Owner(owner), KindContainer, backend.KindNetwork, KindVolume))
}
func (e *Engine) UnusedImages(ctx context.Context, home string, kept []string) ([]Resource, error) {
	return resources(e.Docker.UnusedImages(ctx, home, kept))
}
func (e *Engine) Down(ctx context.Context, owner Owner) error {
	return backend.RemoveAll(ctx, e.Docker, backend.Owner(owner), KindContainer, backend.KindNetwork, KindVolume)
}
func (e *Engine) Remove(ctx context.Context, r Resource) error {
	return e.Docker.Remove(ctx, backend.Resource{Kind: r.Kind, ID: backend.ID(r.ID), Name: r.Name})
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
