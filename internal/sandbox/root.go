package sandbox

import (
	"context"
	"errors"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/plan"
	"foundry/internal/record"
)

// closeTop keeps the folder / from a sandbox whose user would own it.
func closeTop(ctx context.Context, l *launch) error {
	if !l.box.Settings.WritableRoot {
		return nil
	}
	facts, err := l.engine.Facts(ctx)
	if err != nil || plan.RootKeeper(facts) == 0 {
		return err
	}
	keeper, err := backend.As[backend.RootKeeper](l.engine)
	if err != nil {
		return err
	}
	// An earlier container is closed already, unless a command was killed just after making it.
	if !l.madeContainer && !facts.ReopensTop {
		if mode, err := keeper.FileMode(ctx, l.box.Container(), "/"); err != nil || mode.Perm() == backend.ClosedTop {
			return err
		}
	}
	return keeper.CloseTop(ctx, l.box.Container(), plan.RootKeeper(facts))
}

// checkRoot has the guest look at the writable root of a container that has just started, and stops one that is unfit.
func checkRoot(ctx context.Context, box *record.Sandbox, engine backend.Backend, client *guest.Client) error {
	if !box.Settings.WritableRoot {
		return nil
	}
	err := client.Inspector().CheckRoot(ctx)
	if !errors.Is(err, guest.ErrUnfitRoot) {
		return err
	}
	err = fault.New(backend.CodeRefused, "%s can't have a writable root: %w", box.Name, err).
		Hint("set `root: read-only` in the config")
	return errors.Join(err, engine.Stop(context.WithoutCancel(ctx), box.Container(), 0))
}

// checkAccountFiles fails for a stopped container that the engine may not be asked to start. The engine reads these
// files first, and would wait for ever on a pipe that the agent has left in their place.
func checkAccountFiles(ctx context.Context, keeper backend.RootKeeper, id backend.ID) error {
	for _, file := range []string{"/etc/passwd", "/etc/group"} {
		mode, err := keeper.FileMode(ctx, id, file)
		if err != nil {
			return err
		} else if !mode.IsRegular() {
			return fault.New(backend.CodeRefused, "%w: %s is not a plain file", guest.ErrUnfitRoot, file)
		}
	}
	return nil
}

// openedImages lists the opened images that prune may remove, before the unused ones that they are copies of.
func openedImages(
	ctx context.Context, engine backend.Backend, home string, kept []string, unused []backend.Resource,
) ([]backend.Resource, error) {
	keeper, keeps := engine.(backend.RootKeeper)
	if !keeps {
		return nil, nil
	}
	var leaving []string
	for _, image := range unused {
		leaving = append(leaving, string(image.ID))
	}
	return keeper.UnusedOpenedImages(ctx, home, kept, leaving)
}

// isRefusal reports whether the engine won't start a container, though it may start a new one.
func isRefusal(err error) bool {
	code := fault.CodeOf(err)
	return code == backend.CodeRefused || code == backend.CodeUnseen
}

// restart starts the container that the sandbox has. The engine refuses if the network, or a cached file that is
// mounted, has been removed. A writable root is worth putting those back for.
func restart(ctx context.Context, l *launch) error {
	keeper, keeps := l.engine.(backend.RootKeeper)
	if !keeps || !l.box.Settings.WritableRoot {
		return l.run(ctx, only(stepIsolation, stepStart))
	}
	start := func() error {
		// This comes first, since the engine mounts the container's folders to look at its files.
		if err := l.run(ctx, only(stepIsolation)); err != nil {
			return err
		}
		if err := checkAccountFiles(ctx, keeper, l.box.Container()); err != nil {
			return err
		}
		return l.run(ctx, only(stepStart))
	}
	if err := start(); !isRefusal(err) || errors.Is(err, guest.ErrUnfitRoot) {
		return err
	}
	if err := reconnect(ctx, l, keeper); err != nil {
		return err
	}
	return start()
}

// reconnect makes all but the main container anew.
func reconnect(ctx context.Context, l *launch, keeper backend.RootKeeper) error {
	box := l.box
	if err := prepareRemake(ctx, l); err != nil {
		return err
	}
	if !box.Settings.WritableRoot {
		return fault.New(backend.CodeRefused, "its root is read-only now")
	}
	if err := l.engine.Stop(ctx, box.Container(), 0); err != nil {
		return err
	}
	resources, err := l.engine.List(ctx, box.Owner(), backend.KindContainer, backend.KindNetwork)
	for _, resource := range resources {
		if resource.Name != string(box.Container()) {
			err = errors.Join(err, l.engine.Remove(ctx, resource))
		}
	}
	if err != nil {
		return err
	}
	if err = l.run(ctx, only(stepEtc, stepNetwork, stepSpecFile)); err == nil {
		err = keeper.Reconnect(ctx, plan.Spec(box, l.runtime))
	}
	// The subnet may be another now, whether or not all went well.
	return errors.Join(err, box.SaveReady())
}

// prepareRemake gets what it takes to make the sandbox's resources, and ends the gateway of a start that has failed.
func prepareRemake(ctx context.Context, l *launch) error {
	cfg, err := l.box.Host.UserConfig()
	if err != nil {
		return err
	}
	if l.runtime, err = plan.PrepareRuntime(ctx, l.box, cfg); err != nil {
		return err
	}
	if err := plan.OpenRoot(ctx, l.box, &l.runtime); err != nil {
		return err
	}
	return StopGateway(ctx, l.box)
}
