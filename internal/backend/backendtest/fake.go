// Package backendtest is a back end in memory, for tests of what stands on one. It runs no
// program, and may not touch the disk or the network. It is not an API.
package backendtest

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/progress"
)

// Fake is a backend.Backend, Pauser and Builder, and its own backend.Driver. Its
// exported fields may be set while no call is under way.
type Fake struct {
	// Hook, if set, is called with a method's name before it takes effect, and again after. Its error
	// is the call's: before, that is a refusal, and after, an answer that was lost.
	Hook func(method string, done bool) error
	// Serve plays the program that Connect starts. The stream is closed when it returns.
	Serve func(id backend.ID, to backend.Target, stream io.ReadWriteCloser)
	About backend.Facts
	// Images are those that it has, and Registry those that it can pull, by name.
	Images, Registry map[string]Image

	lock      sync.Mutex
	resources map[backend.ID]*backend.Resource
	subnets   map[backend.ID]netip.Prefix
	// networks has the network that each container was made on.
	networks map[backend.ID]backend.ID
	helpers  int
}

// New returns an empty back end that can enforce everything.
func New() *Fake {
	return &Fake{
		About: backend.Facts{
			Endpoint: backend.Endpoint{Host: "fake://"}, ID: "fake", Name: "fake", Arch: "amd64", CPUs: 4,
			NoNetwork: true, Seccomp: true, LimitsMemory: true, LimitsSwap: true, LimitsCPU: true, LimitsPIDs: true,
		},
		Images: map[string]Image{}, Registry: map[string]Image{},
		resources: map[backend.ID]*backend.Resource{},
		subnets:   map[backend.ID]netip.Prefix{},
		networks:  map[backend.ID]backend.ID{},
	}
}

// ask makes one call, between its hooks.
func ask[T any](f *Fake, method string, effect func() (T, error)) (none T, _ error) {
	hook := f.Hook
	if hook == nil {
		hook = func(string, bool) error { return nil }
	}
	if err := hook(method, false); err != nil {
		return none, err
	}
	f.lock.Lock()
	answer, err := effect()
	f.lock.Unlock()
	if err = cmp.Or(err, hook(method, true)); err != nil {
		return none, err
	}
	return answer, nil
}

// call is ask with no answer.
func call(f *Fake, method string, effect func() error) error {
	_, err := ask(f, method, func() (struct{}, error) { return struct{}{}, effect() })
	return err
}

func refusedIf(refuse bool, format string, args ...any) error {
	return fault.OnlyIf(refuse, fault.New(backend.CodeRefused, format, args...))
}

// Find implements backend.Driver.
func (f *Fake) Find(func(string) string) (backend.Endpoint, error) { return f.About.Endpoint, nil }

// Open implements backend.Driver.
func (f *Fake) Open(context.Context, backend.Endpoint, progress.Reporter) (backend.Backend, error) {
	return f, nil
}

// Render implements backend.Driver.
func (f *Fake) Render(spec backend.Spec) ([]byte, error) {
	return json.Marshal(map[string]string{"name": spec.Name})
}

// Facts implements backend.Backend.
func (f *Fake) Facts(context.Context) (backend.Facts, error) {
	return ask(f, "Facts", func() (backend.Facts, error) { return f.About, nil })
}

func (f *Fake) add(kind backend.Kind, id backend.ID, owner backend.Owner) {
	if f.resources[id] == nil {
		status := backend.Status{Exists: kind == backend.KindContainer}
		owner = backend.Owner{Home: owner.Home, ID: owner.ID, Name: owner.Name}
		f.resources[id] = &backend.Resource{Kind: kind, ID: id, Name: string(id), Owner: owner, Status: status}
	}
}

// Apply implements backend.Backend.
func (f *Fake) Apply(_ context.Context, spec backend.Spec) error {
	return call(f, "Apply", func() error {
		network, containers := backend.ID(spec.Name), spec.Services
		if spec.Main != nil {
			if err := f.About.Check(*spec.Main); err != nil {
				return err
			}
			containers = append([]backend.Service{{Container: *spec.Main}}, containers...)
		}
		switch has, exists := f.subnets[network]; {
		case !spec.Subnet.IsValid(), has == spec.Subnet:
		case exists:
			return refusedIf(true, "the network %s has another subnet", network)
		case slices.ContainsFunc(slices.Collect(maps.Values(f.subnets)), spec.Subnet.Overlaps):
			return backend.ErrSubnetTaken
		default:
			f.subnets[network] = spec.Subnet
			f.add(backend.KindNetwork, network, spec.Owner)
		}
		for _, name := range spec.Volumes {
			f.add(backend.KindVolume, backend.ID(name), spec.Owner)
		}
		for _, name := range spec.SharedVolumes {
			f.add(backend.KindVolume, backend.ID(name), backend.Owner{Home: spec.Owner.Home})
		}
		for _, container := range containers {
			id := backend.ContainerID(spec.Name, container.Name)
			f.networks[id] = network
			f.add(backend.KindContainer, id, spec.Owner)
		}
		return nil
	})
}

// Remove implements backend.Backend.
func (f *Fake) Remove(_ context.Context, resource backend.Resource) error {
	return call(f, "Remove", func() error {
		for id, network := range f.networks {
			if network == resource.ID && f.resources[id].Status.Running {
				return refusedIf(true, "the network %s is in use", network)
			}
		}
		delete(f.resources, resource.ID)
		delete(f.Images, resource.Name)
		delete(f.subnets, resource.ID)
		delete(f.networks, resource.ID)
		return nil
	})
}

// List implements backend.Backend.
func (f *Fake) List(_ context.Context, owner backend.Owner, kinds ...backend.Kind) ([]backend.Resource, error) {
	return ask(f, "List", func() (all []backend.Resource, _ error) {
		for _, kind := range kinds {
			for _, id := range slices.Sorted(maps.Keys(f.resources)) {
				if found := f.resources[id]; found.Kind == kind && owner.Owns(found.Owner) {
					all = append(all, *found)
				}
			}
		}
		return all, nil
	})
}
