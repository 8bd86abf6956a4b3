package plan

import (
	"context"
	"io"

	"foundry/internal/backend"
	"foundry/internal/guest"
	"foundry/internal/record"
)

// GuestProgram returns the host's path of the program that is the guest and the relay in a back end's containers.
func GuestProgram(ctx context.Context, host *record.Host, engine backend.Facts) (string, error) {
	compiling := func() { host.Report.Step("Compiling the relay, once") }
	return host.Programs.LocateGuest(ctx, engine.Arch, host.Home.Cache("relay"), compiling)
}

// HelperTarget makes the guest the main process of a helper container.
func HelperTarget(helper backend.Container, owner backend.Owner) backend.Target {
	helper.Entrypoint, helper.Command = []string{record.GuestRelay}, []string{guest.MainArgument, guest.StdioArgument}
	return backend.Target{Helper: &helper, Owner: owner}
}

// StartOfflineHelper starts a helper container that has no network, and returns the stream to its guest.
func StartOfflineHelper(
	ctx context.Context, box *record.Sandbox, helper backend.Container, owner backend.Owner,
) (io.ReadWriteCloser, error) {
	engine, err := box.Engine(ctx)
	if err != nil {
		return nil, err
	}
	facts, err := engine.Facts(ctx)
	if err != nil {
		return nil, err
	}
	program, err := GuestProgram(ctx, box.Host, facts)
	if err != nil {
		return nil, err
	}
	helper.Mounts = append(helper.Mounts, ownMount(facts, program, record.GuestRelay, readOnly))
	return engine.Connect(ctx, "", HelperTarget(helper, owner))
}

// OfflineHelper returns a client whose first call starts such a container, and whose Close removes it.
func OfflineHelper(box *record.Sandbox, helper backend.Container, owner backend.Owner) *guest.Client {
	return &guest.Client{Connect: func(ctx context.Context) (io.ReadWriteCloser, error) {
		return StartOfflineHelper(ctx, box, helper, owner)
	}}
}
