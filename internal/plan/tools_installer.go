package plan

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/guest"
	"foundry/internal/image"
	"foundry/internal/image/registries"
	"foundry/internal/record"
	"foundry/internal/toolchain"
	"foundry/templates"
)

// toolInstaller runs the containers that fill the tool store.
type toolInstaller struct {
	box    *record.Sandbox
	engine backend.Facts

	mu      sync.Mutex
	imageID string
}

func (i *toolInstaller) Ready() error { return CheckOnline(i.box) }

// image returns the id of the installer's image.
func (i *toolInstaller) image(ctx context.Context) (id string, err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.imageID == "" {
		i.imageID, err = i.chooseImage(ctx)
	}
	return i.imageID, err
}

// chooseImage takes the first image with glibc of those that are foundry's or the user's own choice. An image could
// change what is installed in it, for every sandbox, so a repository's is never among them, with or without trust.
func (i *toolInstaller) chooseImage(ctx context.Context) (string, error) {
	cfg, err := i.box.Host.UserConfig()
	if err != nil {
		return "", err
	}
	engine, err := i.box.Engine(ctx)
	if err != nil {
		return "", err
	}
	images, err := Images(ctx, i.box.Host, engine, cfg)
	if err != nil {
		return "", err
	}
	own, err := image.DefaultName(cfg.Build)
	if err != nil {
		return "", err
	}
	base := cmp.Or(cfg.Build.BaseImage, templates.DefaultBase)
	for _, name := range []string{own, cfg.Image, base, i.box.Settings.ImageFlag} {
		if name == "" {
			continue
		}
		id, err := images.Available(ctx, name)
		if err != nil {
			return "", err
		} else if id == "" {
			continue
		}
		if offer, err := inspectTools(ctx, i.box, id, nil); err != nil || offer.RunsStoredTools() {
			return id, err
		}
	}
	if err := i.Ready(); err != nil {
		return "", err
	}
	pulled, err := images.Obtain(ctx, image.Request{Name: base})
	if err != nil {
		return "", fmt.Errorf("get an image for the installer: %w", err)
	}
	return pulled.ID, nil
}

func (i *toolInstaller) Inspect(ctx context.Context, names ...string) (toolchain.Offer, error) {
	id, err := i.image(ctx)
	if err != nil {
		return toolchain.Offer{}, err
	}
	return inspectTools(ctx, i.box, id, names)
}

func (i *toolInstaller) Registries(ctx context.Context, tools []toolchain.Tool) ([]registries.Registry, error) {
	onHost, err := registries.OnHost(ctx, i.box.Host.Home, os.Environ(), i.box.Host.Report)
	if err != nil {
		return nil, err
	}
	inImage, err := i.inImage(ctx, tools)
	return slices.Concat(onHost, inImage), err
}

// inImage returns the registries of the installer's image, with tools in front of its own.
func (i *toolInstaller) inImage(ctx context.Context, tools []toolchain.Tool) ([]registries.Registry, error) {
	id, err := i.image(ctx)
	if err != nil {
		return nil, err
	}
	key, helper := id, bareContainer(id)
	first := strings.TrimSuffix(toolchain.SearchPath(tools, ""), ":")
	if len(tools) > 0 {
		key += fmt.Sprintf("-%.8x", sha256.Sum256([]byte(first)))
		helper = i.container(id)
		helper.Env, helper.Mounts = toolchain.Environment(tools), helperTools(i.box, i.engine, tools)
		helper.Env["HOME"] = "/tmp"
	}
	return registries.InImage(ctx, i.box.Host.Home, key, func(ctx context.Context, script string) ([]byte, error) {
		output := &capture.Head{Limit: 1 << 20}
		probe := guest.Command{Args: []string{"sh", "-c", script}, Dir: "/", Stdout: output}
		probe.SearchFirst = first
		if !i.box.Docker.OnCluster() {
			if err := sendTools(ctx, i.box, newToolStore(i.box, i.engine), tools); err != nil {
				return nil, err
			}
		}
		err := withOfflineHelper(ctx, i.box, helper, func(ctx context.Context, client *guest.Client) error {
			return client.Succeed(ctx, probe)
		})
		return output.Bytes(), err
	}, i.box.Host.Report)
}

func (i *toolInstaller) Run(
	ctx context.Context, job toolchain.Job, use func(context.Context, toolchain.Session) error,
) error {
	id, err := i.image(ctx)
	if err != nil {
		return err
	}
	helper := i.container(id)
	for _, m := range job.Mounts {
		if m.Index && i.box.InVolumes() {
			addCacheVolume(&helper, i.box, indexVolume, m.Target, i.engine)
			continue
		}
		mount := ownMount(i.engine, m.Source, m.Target, m.ReadOnly)
		mount.File = m.File
		helper.Mounts = append(helper.Mounts, mount)
	}
	return withHelperGateway(ctx, i.box, helper, job.Allow,
		func(ctx context.Context, client *guest.Client, proxy *helperGateway) error {
			web, err := proxy.webClient()
			if err != nil {
				return err
			}
			defer web.CloseIdleConnections()
			err = use(ctx, toolchain.Session{Runner: client, Web: web, CABundle: guestBundle})
			if err != nil || !i.box.InVolumes() {
				return err
			}
			// The downloads need not be copied back.
			return client.Folder(ctx, toolchain.GuestScratch).RemoveAll(".")
		})
}

// container has the user's ids, so that what it writes is the user's. conda-forge's index takes gigabytes to read.
func (i *toolInstaller) container(imageID string) backend.Container {
	uid, gid := GuestIDs(i.engine)
	return backend.Container{
		Name: "installer", Image: imageID, User: fmt.Sprintf("%d:%d", uid, gid), WorkingDir: "/",
		HostUsers: i.engine.Remapped, Limits: backend.Limits{Memory: 4 << 30, PIDs: 1024},
	}
}
