package compose

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"

	"foundry/internal/backend"
	"foundry/internal/fault"
)

// readBack fails unless the engine has made a container as it was asked to, and had nothing to say about it.
func (d *Docker) readBack(
	ctx context.Context, created container.CreateResponse, request containerRequest, accepted []backend.Weakness,
) error {
	found, err := d.api.ContainerInspect(ctx, created.ID)
	if err != nil {
		return d.messages.failure("read the container back", err)
	}
	if found.ContainerJSONBase == nil || found.HostConfig == nil || found.Config == nil {
		return fault.New(fault.Engine, "the engine doesn't say how it has made the container")
	}
	if d.podman {
		facts, err := d.Facts(ctx)
		if err != nil {
			return err
		}
		// It calls every runtime "oci", and uses the only one that it lists.
		found.HostConfig.Runtime = facts.Runtimes[0]
	}
	if err := request.compare(found, accepted); err != nil {
		return err
	}
	return d.messages.warned(accepted, created.Warnings...)
}

// compare names the first thing that the container lacks, or has too much of.
func (r containerRequest) compare(found container.InspectResponse, accepted []backend.Weakness) error {
	want, got := r.host, found.HostConfig
	has := func(options []string, sign string) bool {
		return slices.ContainsFunc(options, func(option string) bool { return strings.HasPrefix(option, sign) })
	}
	without := func(key string) string { return "to go without, run `foundry config set " + key + " 0`" }
	const noWay = "foundry can't do without that: use another engine, or see to what stands between the two"
	for _, c := range []struct {
		dropped   bool
		what, fix string
	}{
		{want.Memory > 0 && got.Memory != want.Memory, "the limit on memory", without("resources.memory")},
		{want.NanoCPUs > 0 && got.NanoCPUs != want.NanoCPUs, "the limit on CPU time", without("resources.cpus")},
		{
			want.PidsLimit != nil && (got.PidsLimit == nil || *got.PidsLimit != *want.PidsLimit),
			"the limit on processes", without("resources.pids"),
		},
		{
			want.Runtime != "" && got.Runtime != want.Runtime,
			"the runtime " + want.Runtime, "if you can go without, take runtime out of your config",
		},
		{want.ReadonlyRootfs && !got.ReadonlyRootfs, "the read-only root", noWay},
		{!has(got.SecurityOpt, "no-new-privileges"), "no-new-privileges", noWay},
		{got.Privileged || len(got.CapDrop) == 0 || addsMore(got.CapAdd, want.CapAdd), "the capabilities", noWay},
		{r.config.User != "" && found.Config.User != r.config.User, "the user", noWay},
		{!r.hasItsNetwork(found), "the network", noWay},
		{r.losesReadOnly(found.Mounts), "a read-only mount", noWay},
	} {
		if c.dropped {
			return fault.New(fault.Engine, "the engine has dropped or changed %s of the container", c.what).
				Hint("%s", c.fix)
		}
	}
	var unfiltered, swaps error
	if has(got.SecurityOpt, "seccomp=unconfined") {
		unfiltered = backend.NoSeccomp.Refuse(accepted, "the engine has made the container without a seccomp filter",
			"give the engine its default seccomp profile back")
	}
	if want.Memory > 0 && got.MemorySwap != want.MemorySwap {
		swaps = backend.NoSwapLimit.Refuse(accepted, "the engine has dropped the container's limit on swap",
			"boot its kernel with swapaccount=1")
	}
	return errors.Join(unfiltered, swaps)
}

func addsMore(got, want []string) bool {
	return slices.ContainsFunc(got, func(capability string) bool {
		name := strings.TrimPrefix(capability, "CAP_")
		return !slices.Contains(want, name) && !slices.Contains(want, "CAP_"+name)
	})
}

// hasItsNetwork goes by the networks' names where it can, since Podman calls the mode of each "bridge".
func (r containerRequest) hasItsNetwork(found container.InspectResponse) bool {
	want, got := r.host.NetworkMode, found.HostConfig.NetworkMode
	switch {
	case want.IsContainer():
		return got.IsContainer()
	case want == "none" || want == backend.HostNetwork:
		return got == want
	}
	return found.NetworkSettings != nil &&
		slices.Equal(slices.Collect(maps.Keys(found.NetworkSettings.Networks)), []string{string(want)})
}

// losesReadOnly leaves a missing mount to the guest, which can say what has become of it.
func (r containerRequest) losesReadOnly(got []container.MountPoint) bool {
	for _, want := range r.host.Mounts {
		isWritable := func(m container.MountPoint) bool { return m.Destination == want.Target && m.RW }
		if want.ReadOnly && slices.ContainsFunc(got, isWritable) {
			return true
		}
	}
	return false
}

// warned is the error of an engine that has said something as it went on. If that is accepted, it is shown once.
func (m *messages) warned(accepted []backend.Weakness, warnings ...string) error {
	for _, warning := range warnings {
		// A sandbox's network is meant to lead nowhere.
		if warning == "" || strings.HasPrefix(warning, "IPv4 forwarding is disabled") {
			continue
		}
		// An image for another CPU is slower, and no weaker.
		if !strings.HasPrefix(warning, "The requested image's platform") {
			problem := fmt.Sprintf("the engine warns: %.500s", warning)
			if err := backend.Warnings.Refuse(accepted, problem, "mend that in the engine"); err != nil {
				return err
			}
		}
		if _, again := m.shown.LoadOrStore(warning, true); !again {
			m.report.Warn("Docker says: %s", warning)
		}
	}
	return nil
}
