package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/image"
	"foundry/internal/record"
	"foundry/state"
)

// InspectImage returns the facts of the sandbox's image. Once they are cached, it needs no back end.
func InspectImage(ctx context.Context, box *record.Sandbox) (image.Facts, error) {
	return image.Inspect(ctx, box.Host.Home, box.Settings.ImageID, func() (facts image.Facts, err error) {
		err = withBareImage(ctx, box, func(ctx context.Context, client *guest.Client) (err error) {
			facts, err = image.Probe(ctx, client)
			return err
		})
		notTheImages := []fault.Code{
			fault.Engine, fault.Gateway, backend.CodeUnseen, backend.CodeCluster, backend.CodeNotIsolated,
		}
		if slices.Contains(notTheImages, fault.CodeOf(err)) || ctx.Err() != nil {
			return facts, cmp.Or(err, context.Cause(ctx))
		} else if err != nil {
			const unusable = "the image %s can't run sh and git: %w"
			return facts, fault.New(image.CodeUnavailable, unusable, box.Settings.Image, err).
				Hint("any image with sh and git will do; without --image, foundry builds its own")
		}
		declared, err := imageConfig(ctx, box, box.Settings.ImageID)
		facts.Volumes, facts.JavaOptions = declared.Volumes, map[string]string{}
		for _, name := range []string{"JAVA_TOOL_OPTIONS", "MAVEN_OPTS", "GRADLE_OPTS"} {
			facts.JavaOptions[name] = declared.Env[name]
		}
		facts.GemHome, facts.GemPath = declared.Env["GEM_HOME"], declared.Env["GEM_PATH"]
		return facts, err
	})
}

// runInImage returns the output of a script that runs in a bare container of the sandbox's image.
func runInImage(ctx context.Context, box *record.Sandbox, script string) ([]byte, error) {
	output := &capture.Head{Limit: 1 << 20}
	err := withBareImage(ctx, box, func(ctx context.Context, client *guest.Client) error {
		return client.Succeed(ctx, guest.Command{Args: []string{"sh", "-c", script}, Dir: "/", Stdout: output})
	})
	return output.Bytes(), err
}

// withBareImage calls use with the guest of a container of the sandbox's image, with no network
// and none of the sandbox's files.
func withBareImage(ctx context.Context, box *record.Sandbox, use func(context.Context, *guest.Client) error) error {
	return withOfflineHelper(ctx, box, bareContainer(box.Settings.ImageID), use)
}

func bareContainer(imageID string) backend.Container {
	return backend.Container{
		Name: "probe", Image: imageID, User: RelayUser(), WorkingDir: "/",
		Env: map[string]string{"HOME": hostpath.GuestHome}, Limits: backend.Limits{Memory: 1 << 30, PIDs: 512},
	}
}

// withOfflineHelper calls use with the guest of a temporary container that has no network.
func withOfflineHelper(
	ctx context.Context, box *record.Sandbox, helper backend.Container, use func(context.Context, *guest.Client) error,
) error {
	return withHelperFor(ctx, box, helper, record.CommandTimeout, use)
}

// withHelperFor is withOfflineHelper with another time limit.
func withHelperFor(
	ctx context.Context, box *record.Sandbox, helper backend.Container, limit time.Duration,
	use func(context.Context, *guest.Client) error,
) error {
	// The container belongs to no sandbox, so this lock is what keeps cleanup from it.
	lock, err := state.AcquireShared(ctx, box.Host.LockPath(""), nil)
	if err != nil {
		return err
	}
	client := OfflineHelper(box, helper, box.Host.Owner())
	if box.Docker.OnCluster() {
		// A pod may wait minutes for its image, which must not pass for a program that gives no answer.
		if _, err := client.Status(ctx); err != nil {
			return errors.Join(err, client.Close(), lock.Unlock())
		}
	}
	silent := fmt.Errorf("no answer within %s", limit)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, silent)
	defer cancel()
	return errors.Join(use(ctx, client), client.Close(), lock.Unlock())
}

// GuestProgram returns the host's path of the program that is the guest and the relay in the
// sandbox's containers, and the facts of the back end that it is for.
func GuestProgram(ctx context.Context, box *record.Sandbox) (path string, facts backend.Facts, err error) {
	engine, err := box.Engine(ctx)
	if err == nil {
		facts, err = engine.Facts(ctx)
	}
	if err != nil {
		return "", facts, err
	}
	compiling := func() { box.Host.Report.Step("Compiling the relay, once") }
	path, err = box.Host.Programs.LocateGuest(ctx, facts.Arch, box.Host.Home.Cache("relay"), compiling)
	return path, facts, err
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
	program, facts, err := GuestProgram(ctx, box)
	if err != nil {
		return nil, err
	}
	helper.Runtime, helper.Accept = box.Settings.Runtime, Accepted(box)
	helper.Mounts = append(helper.Mounts, ownFile(facts, program, record.GuestRelay))
	if box.InVolumes() {
		if helper, err = copyHelperFiles(ctx, box, engine, helper); err != nil {
			return nil, err
		}
	}
	return engine.Connect(ctx, "", HelperTarget(helper, owner))
}

// OfflineHelper returns a client whose first call starts such a container, and whose Close removes it.
func OfflineHelper(box *record.Sandbox, helper backend.Container, owner backend.Owner) *guest.Client {
	return &guest.Client{Connect: func(ctx context.Context) (io.ReadWriteCloser, error) {
		return StartOfflineHelper(ctx, box, helper, owner)
	}}
}
