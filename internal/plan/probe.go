package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
)

// Runtime is what, beside the record, it takes to describe a sandbox's container.
type Runtime struct {
	Engine backend.Facts
	image  ImageFacts
	// imageRef is the image's name, or its id once the name means another image.
	imageRef string
	relay    string
}

// ImageFacts is what one look into an image finds. It is cached by the image's id.
type ImageFacts struct {
	Version int    `json:"version"`
	Path    string `json:"path"`
	// CABundle is the real path of the system's certificates.
	CABundle string `json:"ca_bundle"`
	HasLFS   bool   `json:"has_lfs"`
	// Shell is the one for people, and Sh the path of the one for foundry's scripts.
	Shell string `json:"shell"`
	Sh    string `json:"sh"`
	// Volumes are the folders over which the image has the engine mount a volume.
	Volumes []string `json:"volumes"`
	Passwd  string   `json:"passwd"`
	Group   string   `json:"group"`
}

const imageFactsVersion = 2

// usualImage stands in for a look into the image, where nothing may be run.
func usualImage() ImageFacts {
	return ImageFacts{
		Path: "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", CABundle: "/etc/ssl/certs/ca-certificates.crt",
		Shell: "/bin/bash", Sh: "/bin/sh",
	}
}

// PrepareRuntime gets the image and the relay.
func PrepareRuntime(ctx context.Context, box *record.Sandbox, cfg config.Config) (r Runtime, err error) {
	engine, err := box.VerifiedEngine(ctx)
	if err != nil {
		return r, err
	}
	if r.Engine, err = engine.Facts(ctx); err != nil {
		return r, err
	}
	if err := r.Engine.Check(limitsOf(box)); err != nil {
		return r, err
	}
	images, err := backend.As[backend.Builder](engine)
	if err != nil {
		return r, err
	}
	if err := obtainImage(ctx, box, images, cfg); err != nil {
		return r, err
	}
	if err := addPackages(ctx, box, images, cfg); err != nil {
		return r, err
	}
	r.imageRef = box.Settings.Image
	if tagged, err := images.ImageID(ctx, r.imageRef); err != nil {
		return r, err
	} else if tagged != box.Settings.ImageID {
		r.imageRef = box.Settings.ImageID
	}
	if r.image, err = InspectImage(ctx, box); err != nil {
		return r, err
	}
	r.relay, err = GuestProgram(ctx, box.Host, r.Engine)
	return r, err
}

// InspectImage returns the facts of the sandbox's image, and looks into it if none are cached.
func InspectImage(ctx context.Context, box *record.Sandbox) (facts ImageFacts, err error) {
	home, key := box.Host.Home, strings.TrimPrefix(box.Settings.ImageID, "sha256:")
	path := home.Cache("images", key+".json")
	if facts, err := state.ReadJSON[ImageFacts](path, imageFactsVersion); err == nil && facts.Version == imageFactsVersion {
		return facts, nil
	}
	lock, err := state.Acquire(ctx, home.Lock("image", key), nil)
	if err != nil {
		return facts, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if facts, err := state.ReadJSON[ImageFacts](path, imageFactsVersion); err == nil && facts.Version == imageFactsVersion {
		return facts, nil
	}
	err = withBareImage(ctx, box, func(ctx context.Context, client *guest.Client) (err error) {
		facts, err = probeImage(ctx, client)
		return err
	})
	if code := fault.CodeOf(err); code == fault.Engine || code == fault.Gateway || code == backend.CodeUnseen || ctx.Err() != nil {
		return facts, err
	} else if err != nil {
		return facts, fault.New(CodeImage, "the image %s can't run sh and git: %w", box.Settings.Image, err).
			Hint("any image with sh and git will do; without --image, foundry builds its own")
	}
	if facts.Volumes, err = imageVolumes(ctx, box); err != nil {
		return facts, err
	}
	// The image chooses this mount point, so it mustn't land in a folder of the host's.
	if !state.Within(filepath.Clean(facts.CABundle), "/etc") && !state.Within(filepath.Clean(facts.CABundle), "/usr") {
		facts.CABundle = usualImage().CABundle
	}
	if err := safefs.Dir(filepath.Dir(path)).Make(0o700); err != nil {
		return facts, err
	}
	return facts, state.WriteJSON(path, facts)
}

func probeImage(ctx context.Context, client *guest.Client) (ImageFacts, error) {
	image, err := client.Image(ctx)
	switch {
	case err != nil:
	case image.Sh == "":
		err = errors.New("sh is not on its PATH")
	case image.Git == "":
		err = errors.New("git is not on its PATH")
	default:
		// The guest would run in an image for another CPU too.
		err = client.Succeed(ctx, guest.Command{Args: []string{image.Sh, "-c", ":"}, Dir: "/"})
	}
	return ImageFacts{
		Version: imageFactsVersion, Path: image.Path, CABundle: image.CABundle, HasLFS: image.GitLFS != "",
		Shell: cmp.Or(image.Bash, image.Sh), Sh: image.Sh, Passwd: image.Passwd, Group: image.Group,
	}, err
}

// runInImage returns the output of a script that runs in a bare container of the sandbox's image.
func runInImage(ctx context.Context, box *record.Sandbox, script string) ([]byte, error) {
	output := &capture.Head{Limit: 1 << 20}
	err := withBareImage(ctx, box, func(ctx context.Context, client *guest.Client) error {
		return client.Succeed(ctx, guest.Command{Args: []string{"sh", "-c", script}, Dir: "/", Stdout: output})
	})
	return output.Bytes(), err
}

// withBareImage lends use a container of the sandbox's image, with no network and none of its files.
func withBareImage(ctx context.Context, box *record.Sandbox, use func(context.Context, *guest.Client) error) error {
	// The container belongs to no sandbox, so this lock is what keeps cleanup from it.
	lock, err := state.AcquireShared(ctx, box.Host.LockPath(""), nil)
	if err != nil {
		return err
	}
	client := OfflineHelper(box, backend.Container{
		Name: "probe", Image: box.Settings.ImageID, User: RelayUser(), WorkingDir: "/",
		Env: map[string]string{"HOME": hostpath.GuestHome}, Limits: backend.Limits{Memory: 1 << 30, PIDs: 512},
	}, box.Host.Owner())
	ctx, cancel := context.WithTimeoutCause(ctx, record.ScriptTimeout, fmt.Errorf("no answer within %s", record.ScriptTimeout))
	defer cancel()
	return errors.Join(use(ctx, client), client.Close(), lock.Unlock())
}
