package toolchain

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"foundry/internal/capture"
	"foundry/internal/guest"
	"foundry/internal/safefs"
	"foundry/internal/toolchain/versions"
	"foundry/state"
)

const offerVersion = 1

// Offer is what an image has by itself. It is cached by the image's id.
type Offer struct {
	Version int `json:"version"`
	// Glibc is a version, or empty if the image has another C library.
	Glibc string `json:"glibc"`
	// Versions has each tool that was looked for. It is empty for one that is missing or doesn't run.
	Versions map[string]string `json:"versions"`
}

// fits reports whether the image's tool will do. None does for the latest version, since it may not be.
func (o Offer) fits(name string, asked versions.Constraint) bool {
	return o.Versions[name] != "" && asked.Allows(o.Versions[name]) && !asked.Latest
}

// RunsStoredTools reports whether the image's C library suits the programs that come from conda-forge.
func (o Offer) RunsStoredTools() bool {
	return o.Glibc != "" && versions.Compare(o.Glibc, guest.OldestGlibc) >= 0
}

// Environment returns the variables that tools need in this image.
func (o Offer) Environment(tools []Tool) map[string]string {
	env := map[string]string{}
	for _, tool := range tools {
		switch {
		case tool.Name == "go" && tool.Stored() && o.Versions["cc"] == "":
			// Unlike the makers' build, conda-forge's doesn't turn cgo off by itself.
			env["CGO_ENABLED"] = "0"
		case tool.Name == "node" && strings.HasPrefix(tool.Version, "22."):
			// Node 22 would warn at each start. Like older versions, it gets out by the gateway's DNS instead.
			env["NODE_USE_ENV_PROXY"] = "0"
		}
	}
	return env
}

// Bare calls use while a container of an image runs, with no network and no files.
type Bare func(use func(context.Context, Runner) error) error

// Inspect returns an image's offer of the named tools. It starts a container only for names that are new to the image.
func Inspect(ctx context.Context, home state.Home, imageID string, bare Bare, names ...string) (Offer, error) {
	key := url.PathEscape(strings.TrimPrefix(imageID, "sha256:"))
	file := home.Cache("image-tools", key+".json")
	var offer Offer
	// A file that can't be read counts as missing, since it can be made again.
	cached := func() bool {
		stored, err := state.ReadJSON[Offer](file, offerVersion)
		if err != nil {
			return false
		}
		offer = stored
		names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			_, known := offer.Versions[name]
			return known
		})
		return len(names) == 0
	}
	if cached() {
		return offer, nil
	}
	err := state.WithLock(ctx, home.Lock("image-tools", key), nil, func() error {
		if cached() {
			return nil
		}
		if err := bare(func(ctx context.Context, in Runner) error { return offer.look(ctx, in, names) }); err != nil {
			return err
		}
		if err := safefs.Dir(filepath.Dir(file)).Make(0o700); err != nil {
			return err
		}
		return state.WriteJSON(file, offer)
	})
	return offer, err
}

func (o *Offer) look(ctx context.Context, in Runner, names []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	group.Go(func() (err error) {
		o.Glibc, err = askVersion(ctx, in, []string{"getconf", "GNU_LIBC_VERSION"})
		return err
	})
	found := make([]string, len(names))
	for i, name := range names {
		command := kinds[name].version
		if command == nil {
			command = []string{name, "--version"}
		}
		group.Go(func() (err error) {
			found[i], err = askVersion(ctx, in, command)
			return err
		})
	}
	err := group.Wait()
	known := map[string]string{}
	for i, name := range names {
		if known[name] = found[i]; name == "java" {
			// Java 8 calls itself 1.8.
			known[name] = strings.TrimPrefix(found[i], "1.")
		}
	}
	maps.Copy(known, o.Versions)
	o.Version, o.Versions = offerVersion, known
	return err
}

var printedVersion = lazily(`\d{1,9}(\.\d{1,9}){1,3}`)

// askVersion returns the first version that a command prints, or "" if it fails.
func askVersion(ctx context.Context, in Runner, args []string) (string, error) {
	const patience = 30 * time.Second
	inner, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	stdout, stderr := &capture.Head{Limit: 4 << 10}, &capture.Head{Limit: 4 << 10}
	status, err := in.Run(inner, guest.Command{
		Args: args, Dir: "/", Stdout: stdout, Stderr: stderr,
		// Corepack's stand-ins for pnpm and Yarn would otherwise try to download them.
		Env: []string{"HOME=/tmp", "COREPACK_ENABLE_NETWORK=0", "CHECKPOINT_DISABLE=1"},
	})
	switch {
	case errors.Is(err, guest.ErrNoProgram), inner.Err() != nil && ctx.Err() == nil:
		return "", nil
	case err != nil || status.Code != 0:
		return "", err
	}
	return string(printedVersion().Find(slices.Concat(stdout.Bytes(), []byte("\n"), stderr.Bytes()))), nil
}
