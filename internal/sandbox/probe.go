package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"foundry/compose"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/safefs"
	"foundry/network/relay/relaybin"
	"foundry/state"
)

// runtime is what, beside the record, it takes to describe a sandbox's container.
type runtime struct {
	engine compose.Facts
	image  imageFacts
	// imageRef is the image's name, or its id once the name means another image.
	imageRef string
	relay    string
}

// imageFacts is what one look into an image finds. It is cached by the image's id.
type imageFacts struct {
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
func usualImage() imageFacts {
	return imageFacts{
		Path: "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", CABundle: "/etc/ssl/certs/ca-certificates.crt",
		Shell: "/bin/bash", Sh: "/bin/sh",
	}
}

// prepareRuntime gets the image and the relay.
func (b *Sandbox) prepareRuntime(ctx context.Context, cfg config.Config) (r runtime, err error) {
	engine, err := b.verifiedEngine(ctx)
	if err != nil {
		return r, err
	}
	if r.engine, err = engine.Facts(ctx); err != nil {
		return r, err
	}
	if err := checkEnforced(b.Settings, r.engine); err != nil {
		return r, err
	}
	if err := b.obtainImage(ctx, engine, cfg); err != nil {
		return r, err
	}
	if err := b.addPackages(ctx, engine, cfg); err != nil {
		return r, err
	}
	r.imageRef = b.Settings.Image
	if tagged, err := engine.ImageID(ctx, r.imageRef); err != nil {
		return r, err
	} else if tagged != b.Settings.ImageID {
		r.imageRef = b.Settings.ImageID
	}
	if r.image, err = b.imageFacts(ctx); err != nil {
		return r, err
	}
	m := b.manager
	r.relay, err = relaybin.Locate(ctx, r.engine.Arch, m.Home.Cache("relay"), func() { m.Report.Step("Compiling the relay, once") })
	return r, err
}

const probeScript = `command -v git >/dev/null || exit 3
printf '%s\0' "$PATH"
for file in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem; do
	if [ -f "$file" ]; then readlink -f "$file" || echo "$file"; break; fi
done
printf '\0'; command -v git-lfs
printf '\0'; command -v bash || command -v sh
for file in /etc/passwd /etc/group; do
	printf '\0'; [ ! -r "$file" ] || while IFS= read -r line; do printf '%s\n' "$line"; done <"$file"
done
printf '\0'; command -v sh
exit 0`

func (b *Sandbox) imageFacts(ctx context.Context) (facts imageFacts, err error) {
	home, key := b.manager.Home, strings.TrimPrefix(b.Settings.ImageID, "sha256:")
	path := home.Cache("images", key+".json")
	if facts, err := state.ReadJSON[imageFacts](path, imageFactsVersion); err == nil && facts.Version == imageFactsVersion {
		return facts, nil
	}
	lock, err := state.Acquire(ctx, home.Lock("image", key), nil)
	if err != nil {
		return facts, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if facts, err := state.ReadJSON[imageFacts](path, imageFactsVersion); err == nil && facts.Version == imageFactsVersion {
		return facts, nil
	}
	output, err := b.runInImage(ctx, probeScript)
	parts := strings.Split(string(output), "\x00")
	if fault.CodeOf(err) == fault.Engine || ctx.Err() != nil {
		return facts, err
	}
	if err != nil || len(parts) != 7 {
		return facts, fault.New(CodeImage, "the image %s can't run sh and git: %w", b.Settings.Image, errors.Join(err, onlyIf(err == nil, errors.New("its answer was cut short")))).
			Hint("any image with sh and git will do; without --image, foundry builds its own")
	}
	facts = imageFacts{
		Version: imageFactsVersion, Path: parts[0], CABundle: strings.TrimSpace(parts[1]), HasLFS: parts[2] != "",
		Shell: strings.TrimSpace(parts[3]), Passwd: parts[4], Group: parts[5], Sh: strings.TrimSpace(parts[6]),
	}
	if facts.Volumes, err = b.imageVolumes(ctx); err != nil {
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

// runInImage runs a script in a bare container of the sandbox's image, with no network and no mount.
func (b *Sandbox) runInImage(ctx context.Context, script string) (output []byte, err error) {
	engine, err := b.Engine(ctx)
	if err != nil {
		return nil, err
	}
	// The container belongs to no sandbox, so this lock is what keeps cleanup from it.
	lock, err := state.AcquireShared(ctx, b.manager.ownerLock(""), nil)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	service := compose.Hardened("probe", b.Settings.ImageID, b.manager.owner())
	service.Entrypoint, service.Command = []string{"sh", "-c"}, []string{script}
	service.Environment = map[string]*string{"HOME": new(hostpath.GuestHome)}
	service.User, service.WorkingDir = relayUser(), "/"
	service.MemLimit, service.PidsLimit = 1<<30, 512
	ctx, cancel := context.WithTimeoutCause(ctx, scriptTimeout, fmt.Errorf("no answer within %s", scriptTimeout))
	defer cancel()
	stdout, stderr := &Capture{Limit: 1 << 20}, &Capture{Limit: 4 << 10}
	code, err := engine.RunOnce(ctx, service, compose.Streams{Stdout: stdout, Stderr: stderr})
	if err == nil && code == 3 {
		err = errors.New("git is not on its PATH")
	} else if err == nil && code != 0 {
		err = fmt.Errorf("exit code %d: %s", code, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.Bytes(), err
}
