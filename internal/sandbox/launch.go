package sandbox

import (
	"cmp"
	"context"
	"errors"
	"net/netip"

	"foundry/internal/backend"
	"foundry/internal/crashpoint"
	"foundry/internal/guest"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/timing"
	"foundry/state"
)

func writeEtc(_ context.Context, l *launch) error {
	if err := plan.RenderEtc(l.box, l.runtime); err != nil {
		return err
	}
	// A new container has today's guest as its main process.
	return safefs.In(l.box.Path(record.EtcFolder), func(etc *safefs.Root) error { return etc.RemoveAll(guestsFolder) })
}

func createNetwork(ctx context.Context, l *launch) error {
	return applyNetwork(ctx, l.box, l.engine, plan.EmptySpec(l.box))
}

// applyNetwork makes a spec's network, and gives box its subnet. The lock orders this
// home's sandboxes; against another home or tool, only the back end's refusal tells.
func applyNetwork(ctx context.Context, box *record.Sandbox, engine backend.Backend, spec backend.Spec) error {
	if box.Docker.OnCluster() {
		return nil // It has no subnet, and comes with the first pod.
	}
	defer timing.Step(ctx, "create the network")()
	const mostRefusals = 64
	waiting := box.Host.Report.Waiting("other sandboxes to get their subnets")
	return state.WithLock(ctx, box.Host.Home.Lock("subnet", "pool"), waiting, func() (err error) {
		for refused := []netip.Prefix(nil); ; refused = append(refused, spec.Subnet) {
			if spec.Subnet, err = plan.FreeSubnet(ctx, box, engine, refused); err != nil {
				return err
			}
			box.Subnet = spec.Subnet
			err = engine.Apply(ctx, spec)
			if !errors.Is(err, backend.ErrSubnetTaken) || len(refused) == mostRefusals {
				return err
			}
		}
	})
}

func writeSpecFile(_ context.Context, l *launch) error {
	text, err := l.box.Host.Driver.Render(plan.Spec(l.box, l.runtime))
	if err != nil {
		return err
	}
	return state.WriteFile(l.box.Path(record.ComposeFile), text, 0o600)
}

// createContainer makes the main container and its volumes.
func createContainer(ctx context.Context, l *launch) error {
	box, spec := l.box, plan.EmptySpec(l.box)
	if err := readyMounts(ctx, l); err != nil {
		return err
	}
	for _, mount := range plan.VolumeMounts(box, box.Settings.Project.Volumes) {
		spec.Volumes = append(spec.Volumes, mount.Source)
	}
	// A pod makes its own volumes its user's.
	if len(spec.Volumes) > 0 && !box.Docker.OnCluster() {
		if err := l.engine.Apply(ctx, spec); err != nil {
			return err
		}
		if err := chownVolumes(ctx, box, l.runtime.Engine); err != nil {
			return err
		}
		spec.Volumes = nil
	}
	spec.Main, l.madeContainer = new(plan.MainContainer(box, l.runtime)), true
	return l.engine.Apply(ctx, spec)
}

func readyMounts(ctx context.Context, l *launch) error {
	box := l.box
	if box.InVolumes() {
		// The container's first start gets its mark here, which spares it a copy of its own.
		if err := record.MarkBoot(box); err != nil {
			return err
		}
		return plan.FillOwnVolumes(ctx, box, l.runtime)
	}
	// The engine would take a missing folder for one that it can't see.
	return errors.Join(safefs.Dir(box.Checkout().SandboxGitDir()).Make(0o755), safefs.Dir(box.HomeDir()).Make(0o755))
}

// markBoot comes before each start of the container.
func markBoot(ctx context.Context, l *launch) error {
	if l.box.InVolumes() && l.madeContainer {
		return nil
	}
	if err := record.MarkBoot(l.box); err != nil {
		return err
	}
	return plan.SendEtc(ctx, l.box)
}

// proveIsolation checks, before each start, what may have changed since the container was made.
func proveIsolation(ctx context.Context, l *launch) error {
	box := l.box
	if err := plan.CheckMounts(ctx, box); err != nil {
		return err
	}
	if err := ProveIsolation(ctx, box, false); err != nil {
		return err
	}
	if err := makeMountPoints(ctx, box); err != nil || box.InVolumes() {
		return err
	}
	return box.Checkout().PinGitFile()
}

// startWithGateway starts the container, and with secrets the gateway beside it.
func startWithGateway(ctx context.Context, l *launch) (err error) {
	started := false
	start := func() error {
		if err := closeTop(ctx, l); err != nil {
			return err
		}
		if err := markBoot(ctx, l); err != nil {
			return err
		}
		if err := l.engine.Start(ctx, l.box.Container()); err != nil {
			return err
		}
		started = true
		return crashpoint.At("launch.started")
	}
	if l.box.Docker.OnCluster() {
		// A node may pull the image now, which takes longer than a gateway waits.
		if err := start(); err != nil {
			return err
		}
		start = func() error { return nil }
	}
	if l.secrets == nil {
		err = start()
	} else if err = startGateway(ctx, l.box, l.secrets, start); err == nil {
		err = crashpoint.At("launch.gateway")
	}
	if !started {
		return err
	}
	// The check comes last, since it is quickest over the gateway's stream. What it finds explains a gateway's failure.
	unusable := checkMounted(ctx, l.box, l.engine)
	if err != nil && errors.Is(unusable, guest.ErrUnreachable) {
		return err
	}
	return cmp.Or(unusable, err)
}
