package sandbox

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
)

func (f *orphanFinder) sandboxes(ctx context.Context) error {
	names, err := f.host.Names()
	if err != nil {
		return err
	}
	for _, name := range names {
		_, err := f.host.TryLock(name, func() error {
			box, err := f.host.Read(name)
			if err == nil {
				f.sandbox(ctx, box)
			}
			return fault.OnlyIf(!errors.Is(err, record.ErrNoSandbox), err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *orphanFinder) sandbox(ctx context.Context, box *record.Sandbox) {
	if down := f.engines.whyDown(box.Docker.Endpoint); down != nil {
		f.host.Report.Warn("%s is left alone: %v", box.Name, down)
		return
	}
	if box.Phase != record.Ready {
		const reason = "an interrupted command left it half made or half removed"
		f.add("sandbox", box.Name, reason, f.ifFree(box.Name, func(ctx context.Context) error {
			_, err := recoverInterrupted(ctx, f.host, box.Name)
			return fault.OnlyIf(!errors.Is(err, record.ErrNoSandbox), cmp.Or(err, ErrInUse))
		}))
		return
	}
	if reason, running := whyPrune(ctx, box, f.options); reason != "" {
		inUseNow := func(ctx context.Context, now *record.Sandbox) (string, error) {
			reason, _ := whyPrune(ctx, now, f.options)
			return "", fault.OnlyIf(reason == "", ErrInUse)
		}
		f.add("sandbox", box.Name, reason, func(ctx context.Context) error {
			err := Destroy(ctx, box, DestroyOptions{Purge: f.options.Purge, Unless: inUseNow}).Err
			return fault.OnlyIf(!errors.Is(err, record.ErrNoSandbox), err)
		})
	} else if !running && f.hasGateway(ctx, box) {
		f.add("gateway", box.Name, "its container is not running", f.ifFree(box.Name, func(ctx context.Context) error {
			if _, running := whyPrune(ctx, box, f.options); running {
				return ErrInUse
			}
			return StopGateway(ctx, box)
		}))
	}
}

func (f *orphanFinder) hasGateway(ctx context.Context, box *record.Sandbox) bool {
	pod, err := GatewayPodState(ctx, box)
	if err != nil {
		f.host.Report.Warn("the gateway's pod of %s is left alone: %v", box.Name, err)
	}
	_, alive := box.Host.Programs.GatewayAlive(box.Path())
	return alive || pod.Exists
}

// whyPrune gives the reason to destroy the sandbox, or "". Where its engine
// doesn't answer, it counts as running.
func whyPrune(ctx context.Context, box *record.Sandbox, options PruneOptions) (reason string, running bool) {
	if fault.CodeOf(box.Damage) == state.CodeNewerFormat {
		return "", true
	}
	_, err := box.VerifiedEngine(ctx)
	var container backend.Status
	if err == nil {
		container, err = ContainerState(ctx, box)
	}
	switch {
	case err != nil:
		box.Host.Report.Warn("%s is left alone: %v", box.Name, err)
		return "", true
	case !safefs.Exists(box.Path(record.StateFile)):
		reason = "its state is gone"
	case box.ID == "":
		return "", true
	case box.InVolumes() && !container.Exists && fault.CodeOf(plan.CheckVolumes(ctx, box)) == fault.NotFound:
		reason = "a volume of its files is gone"
	case !box.InVolumes() && !safefs.Exists(box.Checkout().Dir()):
		reason = "its worktree is gone"
	case !container.Running && options.Stopped:
		reason = "it is stopped"
	}
	return reason, container.Running
}

// hasSandboxInVolumes reports whether one on an engine may need the home's volumes of tools. In doubt, one does.
// While planning, those that are to be removed first don't count.
func (f *orphanFinder) hasSandboxInVolumes(engine homeEngine, planning bool) bool {
	boxes, unread := f.host.ReadAll()
	return unread != nil || slices.ContainsFunc(boxes, func(box *record.Sandbox) bool {
		here := box.Docker.ID == engine.id || box.Docker.Host == engine.at.Host
		return box.InVolumes() && here && (!planning || !f.takes(box))
	})
}

func (f *orphanFinder) takes(box *record.Sandbox) bool {
	return slices.ContainsFunc(f.found, func(o Orphan) bool { return o.Kind == "sandbox" && o.Name == box.Name })
}
