package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"foundry/compose"
	"foundry/credentials"
	"foundry/internal/crashpoint"
	"foundry/internal/timing"
	"foundry/state"
)

// launch is what it takes to bring up a sandbox that has nothing in Docker.
type launch struct {
	runtime runtime
	// secrets is nil to start no gateway.
	secrets credentials.Secrets
	// mountable, if not nil, is closed once the worktree and the home exist.
	mountable <-chan struct{}
}

// launch makes the network and the container, and starts it and the gateway.
func (b *Sandbox) launch(ctx context.Context, l launch) error {
	engine, err := b.Engine(ctx)
	if err != nil {
		return err
	}
	group, inner := errgroup.WithContext(ctx)
	group.Go(func() error { return b.renderEtc(l.runtime) })
	group.Go(func() error { return b.createNetwork(inner, engine) })
	if err := errors.Join(group.Wait(), crashpoint.At("launch.network")); err != nil {
		return err
	}
	project := b.project(l.runtime)
	if l.mountable != nil {
		select {
		case <-l.mountable:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	// Docker would take a missing one for a file that it can't see.
	for _, dir := range []string{b.Checkout().PrivateDir(), b.HomeDir()} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	group, inner = errgroup.WithContext(ctx)
	group.Go(func() error {
		text, err := compose.Marshal(project)
		if err != nil {
			return err
		}
		return state.WriteFile(b.Path(composeFile), text, 0o600)
	})
	group.Go(func() error {
		if err := b.createVolumes(inner, engine, project, l.runtime.engine); err != nil {
			return err
		}
		if err := engine.CreateContainer(inner, project, compose.DevService); err != nil {
			return err
		}
		if err := crashpoint.At("launch.container"); err != nil {
			return err
		}
		return b.boot(inner, engine, l.secrets)
	})
	return group.Wait()
}

// boot starts a container that exists, and with secrets the gateway too.
func (b *Sandbox) boot(ctx context.Context, engine *compose.Engine, secrets credentials.Secrets) error {
	for _, mount := range b.Settings.Mounts {
		if err := mount.Recheck(); err != nil {
			return err
		}
	}
	for _, prepare := range []func() error{b.checkIsolation, b.makeMountPoints, b.makeVolumePoints, b.Checkout().Seal} {
		if err := prepare(); err != nil {
			return err
		}
	}
	if err := engine.Start(ctx, b.Container()); err != nil {
		return err
	}
	if err := crashpoint.At("launch.started"); err != nil {
		return err
	}
	group, inner := errgroup.WithContext(ctx)
	if secrets != nil {
		group.Go(func() error { return b.startGateway(inner, secrets) })
	}
	var unusable error
	group.Go(func() error {
		unusable = b.checkMounted(ctx, engine)
		return unusable
	})
	// Files that the engine can't see also fail the gateway, less clearly.
	if err := group.Wait(); unusable == nil {
		return errors.Join(err, crashpoint.At("launch.gateway"))
	}
	return unusable
}

// checkMounted runs a first command. An engine mounts a folder that it can't
// see as an empty one, and says nothing.
func (b *Sandbox) checkMounted(ctx context.Context, engine *compose.Engine) error {
	defer timing.Step(ctx, "run a first command")()
	const script = `read -r id <` + GuestEtc + `/` + idFile + ` && [ "$id" = "$1" ] && [ -s /workspace/.git ] || exit 3
[ -e "/workspace/$2" ] || [ -L "/workspace/$2" ] || exit 3
[ -w /workspace ] && [ -w "$HOME" ] || exit 4`
	entries, err := os.ReadDir(b.Checkout().Dir())
	if err != nil {
		return err
	}
	witness := ""
	if at := slices.IndexFunc(entries, func(e os.DirEntry) bool { return e.Name() != ".git" && utf8.ValidString(e.Name()) }); at >= 0 {
		witness = entries[at].Name()
	}
	output := &Capture{Limit: 4 << 10}
	code, err := engine.Run(ctx, b.Container(), compose.Command{Args: []string{"sh", "-c", script, "sh", b.ID, witness}}, compose.Streams{Stdout: output, Stderr: output})
	switch {
	case err != nil, code == 0:
		return err
	case code == 3 && exists(filepath.Join(b.Checkout().Dir(), witness)):
		return engine.Unseen(errors.New("its mounts are empty"))
	case code == 3:
		return b.checkMounted(ctx, engine) // the witness was deleted meanwhile
	case code == 4:
		return engine.Unseen(errors.New("the sandbox's user can't write its mounts"))
	}
	return fmt.Errorf("the first command in the container failed with exit code %d: %s", code, bytes.TrimSpace(output.Bytes()))
}
