package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/plan"
	"foundry/internal/record"
)

const controlTime = 10 * time.Second

// A proof tries an engine's isolation with four helpers, on two networks that are made just as a sandbox's is. The
// prober must reach its neighbour, and neither a listener on the engine's host nor one on the other network.
// The helpers have an empty image, since one of them is not isolated at all.
type proof struct {
	box                               *record.Sandbox
	subnets                           []netip.Prefix
	prober, neighbour, stranger, host *guest.Client
}

// prove needs the home's lock on proofs.
func prove(ctx context.Context, box *record.Sandbox, engine backend.Backend, prover backend.Prover) (err error) {
	image, err := prover.EmptyImage(ctx)
	if err != nil {
		return err
	}
	// With these names, a proof removes what a killed one has left. So does prune, as no sandbox owns its parts.
	names := []string{"foundry-proof-" + box.Host.Home.ID() + "-a", "foundry-proof-" + box.Host.Home.ID() + "-b"}
	removeNetworks := func() error {
		found, err := engine.List(context.WithoutCancel(ctx), box.Host.Owner(), backend.KindNetwork)
		for _, resource := range found {
			if slices.Contains(names, resource.Name) {
				err = errors.Join(err, engine.Remove(ctx, resource))
			}
		}
		return err
	}
	if err := removeNetworks(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, removeNetworks()) }()
	p := &proof{box: box}
	for _, name := range names {
		scratch := &record.Sandbox{Record: record.Record{Settings: box.Settings}, Host: box.Host}
		spec := backend.Spec{Name: name, Owner: box.Host.Owner(), Accept: plan.Accepted(box)}
		if err := applyNetwork(ctx, scratch, engine, spec); err != nil {
			return err
		}
		p.subnets = append(p.subnets, scratch.Subnet)
	}
	on := func(network string) *guest.Client {
		return &guest.Client{Connect: func(ctx context.Context) (io.ReadWriteCloser, error) {
			return plan.StartProofHelper(ctx, box, image, network)
		}}
	}
	p.prober, p.neighbour, p.stranger, p.host = on(names[0]), on(names[0]), on(names[1]), on(backend.HostNetwork)
	defer func() { err = errors.Join(err, p.each((*guest.Client).Close)) }()
	return p.run(ctx)
}

func (p *proof) each(act func(*guest.Client) error) error {
	var group errgroup.Group
	for _, helper := range []*guest.Client{p.prober, p.neighbour, p.stranger, p.host} {
		group.Go(func() error { return act(helper) })
	}
	return group.Wait()
}

func (p *proof) run(ctx context.Context) error {
	// Some engines make a bridge only when a container joins it, so all run before any says what addresses it has.
	err := p.each(func(helper *guest.Client) error {
		_, err := helper.Status(ctx)
		return err
	})
	if err != nil {
		return fmt.Errorf("prove the engine's isolation: %w", err)
	}
	var group errgroup.Group
	var control, onHost, beside outcome
	group.Go(func() (err error) { control, err = p.try(ctx, p.neighbour, controlTime); return err })
	group.Go(func() (err error) { onHost, err = p.try(ctx, p.host, guest.AttemptTime); return err })
	group.Go(func() (err error) { beside, err = p.try(ctx, p.stranger, guest.AttemptTime); return err })
	if err := group.Wait(); err != nil {
		return fmt.Errorf("prove the engine's isolation: %w", err)
	}
	return judge(p.subnets, control, onHost, beside)
}

// outcome is what became of one listener.
type outcome struct {
	// places are where it listens, and reached those of them at which the prober got through.
	places, reached []netip.AddrPort
	// alive says that it answered its own container afterwards.
	alive bool
}

func (p *proof) try(ctx context.Context, listener *guest.Client, within time.Duration) (o outcome, err error) {
	token := rand.Text()
	if o.places, err = listener.Listen(ctx, token); err != nil {
		return o, err
	}
	if o.reached, err = p.prober.Reach(ctx, token, o.places, within); err != nil {
		return o, err
	}
	isOuter := func(at netip.AddrPort) bool { return !at.Addr().IsLoopback() }
	own, err := listener.Reach(ctx, token, slices.DeleteFunc(slices.Clone(o.places), isOuter), controlTime)
	o.alive = len(own) > 0
	return o, err
}

func judge(subnets []netip.Prefix, control, onHost, beside outcome) error {
	onNetworks := func(listener outcome) []netip.AddrPort {
		return slices.DeleteFunc(slices.Clone(listener.places), func(at netip.AddrPort) bool {
			return !slices.ContainsFunc(subnets, func(subnet netip.Prefix) bool { return subnet.Contains(at.Addr()) })
		})
	}
	// A firewall may stop this one port, and not those that matter.
	exposed := onNetworks(onHost)
	const refused = "this engine doesn't isolate a sandbox: "
	const hostFix = "use an engine that keeps its host off an internal network: Docker 20.10, Podman 4.3 or later"
	switch {
	case len(onHost.reached) > 0:
		const reached = "a container on its network reached a server on the engine's host, at %s"
		return fault.New(backend.CodeNotIsolated, refused+reached, onHost.reached[0].Addr()).Hint(hostFix)
	case len(exposed) > 0:
		return fault.New(backend.CodeNotIsolated, refused+"the engine's host has the address %s on its network",
			exposed[0].Addr()).Hint(hostFix)
	case len(beside.reached) > 0:
		return fault.New(backend.CodeNotIsolated, refused+"a container on its network reached one on another network").
			Hint("let the engine manage its firewall rules, or use an engine that keeps its networks apart")
	case len(control.reached) == 0:
		return fault.New(backend.CodeNotIsolated, "this engine's isolation can't be proved: "+
			"two containers on one network could not reach each other, which is the control").
			Hint("have the firewall of the engine's host pass traffic within a bridge, and try again")
	case !onHost.alive || !beside.alive || len(onNetworks(beside)) == 0:
		const silent = "this engine's isolation can't be proved: a test server didn't answer"
		return fault.New(backend.CodeNotIsolated, silent).
			Hint("try again; `foundry doctor` repeats the proof")
	}
	return nil
}
