package toolchain

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"foundry/internal/capture"
	"foundry/internal/guest"
	"foundry/internal/image/registries"
	"foundry/network"
)

// Installer runs temporary containers. Every sandbox gets what they write, so their image is none that a repository
// has had a say in.
type Installer interface {
	// Ready fails, at no cost, if nothing may be downloaded.
	Ready() error
	// Inspect looks for the named tools in that image.
	Inspect(ctx context.Context, names ...string) (Offer, error)
	// Registries returns the host's, and then those of that image with tools on its PATH.
	Registries(ctx context.Context, tools []Tool) ([]registries.Registry, error)
	// Run calls use while the job's container runs.
	Run(ctx context.Context, job Job, use func(context.Context, Session) error) error
}

// Job is what a temporary container may write and reach.
type Job struct {
	Mounts []Mount
	Allow  []network.Rule
}

// Mount is a path of the host's inside a temporary container.
type Mount struct {
	Source, Target string
	ReadOnly, File bool
	// Index marks the channel's index, which only the containers read. It is too large to copy to and fro.
	Index bool
}

// Runner runs commands in a container.
type Runner interface {
	Run(ctx context.Context, cmd guest.Command) (guest.ExitStatus, error)
}

// Session is a temporary container that runs.
type Session struct {
	Runner
	// Web makes requests through the container's gateway.
	Web *http.Client
	// CABundle is the container's file of the certificates to trust.
	CABundle string
}

// maxAnswer bounds what an installer may print as JSON.
const maxAnswer = 64 << 20

// run shows a command's output as progress, less what goes to cmd.Stdout. It fails with the end of that output.
func (s *Store) run(ctx context.Context, in Runner, cmd guest.Command) error {
	tail := &capture.Tail{Report: s.Report}
	cmd.Dir, cmd.Stderr = "/", tail
	if cmd.Stdout == nil {
		cmd.Stdout = tail
	}
	status, err := in.Run(ctx, cmd)
	switch {
	case err != nil:
		return err
	case status.OutOfMemory:
		return fmt.Errorf("%s ran out of memory", cmd.Args[0])
	case status.Code != 0:
		return fmt.Errorf("%s failed with exit code %d%s", cmd.Args[0], status.Code, capture.Quote(string(tail.Kept)))
	}
	return nil
}

// firstOf returns the first registry of a kind whose URL is known.
func firstOf(all []registries.Registry, kind registries.Kind) (registries.Registry, bool) {
	at := slices.IndexFunc(all, func(r registries.Registry) bool { return r.Kind == kind && r.URL != "" })
	if at < 0 {
		return registries.Registry{}, false
	}
	return all[at], true
}

func rulesFor(hosts ...string) (rules []network.Rule, err error) {
	for _, host := range hosts {
		rule, err := network.ParseAllow(host)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	return rules, nil
}
