package plan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"foundry/compose"
	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/network/relay/relaybin"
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
	host := box.Host
	r.relay, err = relaybin.Locate(ctx, r.Engine.Arch, host.Home.Cache("relay"), func() { host.Report.Step("Compiling the relay, once") })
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
	output, err := runInImage(ctx, box, probeScript)
	parts := strings.Split(string(output), "\x00")
	if fault.CodeOf(err) == fault.Engine || ctx.Err() != nil {
		return facts, err
	}
	if err != nil || len(parts) != 7 {
		return facts, fault.New(CodeImage, "the image %s can't run sh and git: %w", box.Settings.Image, errors.Join(err, fault.OnlyIf(err == nil, errors.New("its answer was cut short")))).
			Hint("any image with sh and git will do; without --image, foundry builds its own")
	}
	facts = ImageFacts{
		Version: imageFactsVersion, Path: parts[0], CABundle: strings.TrimSpace(parts[1]), HasLFS: parts[2] != "",
		Shell: strings.TrimSpace(parts[3]), Passwd: parts[4], Group: parts[5], Sh: strings.TrimSpace(parts[6]),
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

// runInImage runs a script in a bare container of the sandbox's image, with no network and no mount.
func runInImage(ctx context.Context, box *record.Sandbox, script string) (output []byte, err error) {
	engine, err := box.Engine(ctx)
	if err != nil {
		return nil, err
	}
	// The container belongs to no sandbox, so this lock is what keeps cleanup from it.
	lock, err := state.AcquireShared(ctx, box.Host.LockPath(""), nil)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	helper := backend.Container{
		Name: "probe", Image: box.Settings.ImageID, User: RelayUser(), WorkingDir: "/", Init: true,
		Entrypoint: []string{"sh", "-c"}, Command: []string{script},
		Env: map[string]string{"HOME": hostpath.GuestHome}, Limits: backend.Limits{Memory: 1 << 30, PIDs: 512},
	}
	ctx, cancel := context.WithTimeoutCause(ctx, record.ScriptTimeout, fmt.Errorf("no answer within %s", record.ScriptTimeout))
	defer cancel()
	stdout, stderr := &capture.Head{Limit: 1 << 20}, &capture.Head{Limit: 4 << 10}
	code, err := compose.Scripts(engine).RunOnce(ctx, helper, box.Host.Owner(), compose.Streams{Stdout: stdout, Stderr: stderr})
	if err == nil && code == 3 {
		err = errors.New("git is not on its PATH")
	} else if err == nil && code != 0 {
		err = fmt.Errorf("exit code %d: %s", code, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.Bytes(), err
}
