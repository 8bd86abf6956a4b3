package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"

	"foundry/internal/backend"
	"foundry/internal/gatewayd"
	"foundry/internal/guest"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/network/relay"
	"foundry/state"
	"foundry/worktree"
)

// Guest returns a client for the sandbox's container. If that is stopped or paused, its calls fail with
// backend.ErrNotRunning.
func Guest(box *record.Sandbox) *guest.Client {
	return &guest.Client{
		Gateway:  func(ctx context.Context) (io.ReadWriteCloser, error) { return gatewayd.DialGuest(ctx, box.Path()) },
		Connect:  func(ctx context.Context) (io.ReadWriteCloser, error) { return Connect(ctx, box, guestTarget(box)) },
		Outdated: func(ctx context.Context) error { return addGuest(ctx, box) },
		Paused: func(ctx context.Context) bool {
			container, err := ContainerState(ctx, box)
			return err == nil && container.Paused
		},
	}
}

// FilesGuest is Guest for work on the sandbox's files, and starts no sandbox. If the container doesn't run, it leads
// to a helper container that has no network, and only the workspace, its git directory and, in volumes, the home.
func FilesGuest(box *record.Sandbox) *guest.Client {
	client := Guest(box)
	client.Connect = func(ctx context.Context) (io.ReadWriteCloser, error) {
		stream, err := Connect(ctx, box, guestTarget(box))
		if errors.Is(err, backend.ErrNotRunning) {
			return startFilesHelper(ctx, box)
		}
		return stream, err
	}
	return client
}

func startFilesHelper(ctx context.Context, box *record.Sandbox) (io.ReadWriteCloser, error) {
	// Git runs the agent's filters here, at a time when a person counts on the files to stay as they are.
	return plan.StartWorkspaceHelper(ctx, box, func(m backend.Mount) bool { return m.Target == worktree.GuestGitDir })
}

// HelperGuest returns a client whose first call starts a helper with the main container's mounts, on its network.
func HelperGuest(box *record.Sandbox, helper backend.Container) *guest.Client {
	return &guest.Client{
		Connect: func(ctx context.Context) (io.ReadWriteCloser, error) {
			target := plan.HelperTarget(helper, box.Owner())
			// A volume has the guest that the main container was made with.
			if box.InVolumes() && safefs.Exists(box.Path(record.EtcFolder, addedGuest())) {
				target.Helper.Entrypoint = []string{path.Join(record.GuestEtc, addedGuest())}
			}
			return Connect(ctx, box, target)
		},
		Outdated: func(ctx context.Context) error { return addGuest(ctx, box) },
	}
}

// RelayTarget starts a relay, which also leads to the container's main process.
func RelayTarget(box *record.Sandbox) backend.Target {
	args := []string{record.GuestRelay, relay.Argument}
	if box.Docker.OnCluster() {
		args = append(args, guest.PodArgument)
	}
	return backend.Target{Args: args, User: plan.RelayUser()}
}

// guestsFolder, in the etc folder, has a guest for each version of the protocol that the container lacks.
const guestsFolder = "guests"

// addedGuest is where, in the etc folder, a container that another version of foundry made finds today's guest.
func addedGuest() string { return fmt.Sprint(guestsFolder, "/", guest.Version) }

func guestTarget(box *record.Sandbox) backend.Target {
	if !safefs.Exists(box.Path(record.EtcFolder, addedGuest())) {
		return RelayTarget(box)
	}
	program := path.Join(record.GuestEtc, addedGuest())
	return backend.Target{Args: []string{program, guest.MainArgument, guest.StdioArgument}}
}

// addGuest copies the guest to a folder that the container has mounted, since it can be given no new mount.
func addGuest(ctx context.Context, box *record.Sandbox) error {
	program, _, err := plan.GuestProgram(ctx, box)
	if err != nil {
		return err
	}
	content, err := safefs.Dir(filepath.Dir(program)).ReadFile(filepath.Base(program), 1<<30)
	if err != nil {
		return err
	}
	if err := safefs.Dir(box.Path(record.EtcFolder, guestsFolder)).Make(0o755); err != nil {
		return err
	}
	if err := state.WriteFile(box.Path(record.EtcFolder, addedGuest()), content, 0o755); err != nil {
		return err
	}
	if err := plan.SendEtc(ctx, box, addedGuest()); err != nil {
		return errors.Join(err, safefs.RemoveAll(box.Path(record.EtcFolder, addedGuest())))
	}
	return nil
}
