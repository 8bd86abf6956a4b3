package backend_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"foundry/internal/backend"
	"foundry/internal/backend/backendtest"
	"foundry/internal/fault"
)

func TestTheFakeKeepsTheContract(t *testing.T) {
	fake := backendtest.New()
	fake.Serve = func(_ backend.ID, _ backend.Target, stream io.ReadWriteCloser) {
		if _, err := io.Copy(stream, stream); err != nil && !errors.Is(err, io.ErrClosedPipe) {
			t.Error(err)
		}
	}
	testContract(t, fake, "image", netip.MustParsePrefix("127.1.0.0/24"))
}

// contract is one back end under test, with one sandbox in it.
type contract struct {
	backend.Backend
	t    *testing.T
	ctx  context.Context
	spec backend.Spec
	main backend.ID
	// onCluster is for the ways in which backend.Cluster says that one differs.
	onCluster bool
}

var allKinds = []backend.Kind{backend.KindContainer, backend.KindNetwork, backend.KindVolume}

// testContract holds a back end to what package backend says. The image has cat, and subnet is free.
func testContract(t *testing.T, b backend.Backend, image string, subnet netip.Prefix) {
	id := strings.ToLower(rand.Text())
	cat := backend.Container{
		Name: backend.MainName, Image: image, User: "65533:65533", Entrypoint: []string{"cat"}, Stdin: true, Init: true,
		Mounts: []backend.Mount{{Source: "contract-" + id + "_data", Target: "/data", Volume: true}},
	}
	service := backend.Service{Container: cat}
	service.Name = "db"
	spec := backend.Spec{
		Name: "contract-" + id, File: "/compose.yaml", Owner: backend.Owner{Home: "home-" + id, ID: id, Name: "box"},
		Subnet: subnet, Volumes: []string{cat.Mounts[0].Source}, Main: &cat, Services: []backend.Service{service},
	}
	c := &contract{Backend: b, t: t, ctx: context.WithoutCancel(t.Context()), spec: spec}
	facts, err := b.Facts(c.ctx)
	c.must(err)
	c.main, c.onCluster = backend.ContainerID(spec.Name, backend.MainName), facts.Endpoint.OnCluster()
	t.Cleanup(func() {
		if err := backend.RemoveAll(c.ctx, b, backend.Owner{Home: spec.Owner.Home}, allKinds...); err != nil {
			t.Error(err)
		}
	})
	// Each part goes on from the state that the one before has left.
	for _, part := range []func(){
		c.absent, c.refusals, c.apply, c.owners, c.start, c.helpers, c.pause, c.stop, c.lostNetwork, c.remove, c.absent,
	} {
		part()
	}
}

func (c *contract) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *contract) wantError(err error, code fault.Code) {
	c.t.Helper()
	if err == nil || fault.CodeOf(err) != code {
		c.t.Fatalf("got the error %v, want one with the code %s", err, code)
	}
}

func (c *contract) wantKinds(owner backend.Owner, want ...backend.Kind) {
	c.t.Helper()
	found, err := c.List(c.ctx, owner, allKinds...)
	c.must(err)
	if !slices.EqualFunc(found, want, func(r backend.Resource, kind backend.Kind) bool { return r.Kind == kind }) {
		c.t.Fatalf("%+v has %+v, want %v", owner, found, want)
	}
}

func (c *contract) wantWhole(owner backend.Owner) {
	c.t.Helper()
	c.wantKinds(owner, backend.KindContainer, backend.KindContainer, backend.KindNetwork, backend.KindVolume)
}

// wantStatus checks that Inspect and List say the same of the main container.
func (c *contract) wantStatus(running, paused bool) backend.Status {
	c.t.Helper()
	inspected, err := c.Inspect(c.ctx, c.main)
	c.must(err)
	listed, err := c.List(c.ctx, c.spec.Owner, backend.KindContainer)
	c.must(err)
	at := slices.IndexFunc(listed, func(r backend.Resource) bool { return r.Name == string(c.main) })
	if at < 0 || listed[at].Owner != c.spec.Owner {
		c.t.Fatalf("the main container is not among %+v", listed)
	}
	for _, status := range []backend.Status{inspected, listed[at].Status} {
		if !status.Exists || status.Running != running || status.Paused != paused {
			c.t.Fatalf("got %+v, want running %v and paused %v", status, running, paused)
		}
	}
	return inspected
}

func (c *contract) wantNotRunning(to backend.Target) {
	c.t.Helper()
	if _, err := c.Connect(c.ctx, c.main, to); !errors.Is(err, backend.ErrNotRunning) {
		c.t.Fatalf("Connect gave %v, want ErrNotRunning", err)
	}
}

// echo connects to cat, and shows that bytes pass both ways after the context of the start has ended.
func (c *contract) echo(id backend.ID, to backend.Target) io.Closer {
	c.t.Helper()
	ctx, cancel := context.WithCancel(c.ctx)
	stream, err := c.Connect(ctx, id, to)
	cancel()
	c.must(err)
	const line = "\x00\x10\x11 any bytes \xff\n"
	_, err = io.WriteString(stream, line)
	c.must(err)
	if got, err := bufio.NewReader(stream).ReadString('\n'); got != line {
		c.t.Fatalf("got %q back, and the error %v", got, err)
	}
	return stream
}

var inContainer = backend.Target{Args: []string{"cat"}, User: "65532"}

func (c *contract) inHelper() backend.Target {
	return backend.Target{Helper: c.spec.Main, Owner: c.spec.Owner}
}

func (c *contract) absent() {
	c.wantKinds(c.spec.Owner)
	if status, err := c.Inspect(c.ctx, c.main); err != nil || status != (backend.Status{}) {
		c.t.Fatalf("a missing container has the status %+v, and the error %v", status, err)
	}
	c.must(c.Stop(c.ctx, c.main, 0))
	c.must(c.Stop(c.ctx, c.main, time.Second))
	c.wantError(c.Start(c.ctx, c.main), backend.CodeRefused)
	_, err := c.Logs(c.ctx, c.main)
	c.wantError(err, backend.CodeRefused)
	c.wantNotRunning(inContainer)
}

func (c *contract) refusals() {
	facts, err := c.Facts(c.ctx)
	c.must(err)
	if facts.ID == "" || facts.Arch == "" || facts.Endpoint.Host == "" {
		c.t.Fatalf("the facts lack something: %+v", facts)
	}
	greedy, main := c.spec, *c.spec.Main
	greedy.Main, main.Limits.CPUs = &main, float64(facts.CPUs+1)
	c.wantError(c.Apply(c.ctx, greedy), fault.Usage)
	c.wantKinds(c.spec.Owner)
}

func (c *contract) apply() {
	network := backend.Spec{Name: c.spec.Name, Owner: c.spec.Owner, Subnet: c.spec.Subnet}
	c.must(c.Apply(c.ctx, network))
	c.wantKinds(c.spec.Owner, backend.KindNetwork)
	for range 2 {
		c.must(c.Apply(c.ctx, c.spec))
		c.wantWhole(c.spec.Owner)
	}
	if c.wantStatus(false, false).Ended {
		c.t.Fatal("a container that has never run has ended")
	}
	c.wantNotRunning(inContainer)

	if c.onCluster {
		return
	}
	rival, narrower := network, network
	rival.Name += "-rival"
	if err := c.Apply(c.ctx, rival); !errors.Is(err, backend.ErrSubnetTaken) {
		c.t.Fatalf("a second network on the subnet gave %v", err)
	}
	narrower.Subnet = netip.PrefixFrom(network.Subnet.Addr(), network.Subnet.Bits()+1)
	c.wantError(c.Apply(c.ctx, narrower), backend.CodeRefused)
}

func (c *contract) owners() {
	home := c.spec.Owner.Home
	for _, owner := range []backend.Owner{
		{ID: c.spec.Owner.ID, Home: "moved"}, {Home: home}, {Home: home, Name: "box"}, {Home: "new", FormerHome: home},
	} {
		c.wantWhole(owner)
	}
	for _, other := range []backend.Owner{{}, {Home: home + "x"}, {Home: home, Name: "x"}, {Home: home, ID: "x"}} {
		c.wantKinds(other)
	}
	all, err := c.List(c.ctx, backend.Owner{Anyone: true}, backend.KindContainer)
	if !slices.ContainsFunc(all, func(r backend.Resource) bool { return r.Name == string(c.main) }) {
		c.t.Fatalf("anyone's containers are %+v, with the error %v", all, err)
	}
}

func (c *contract) start() {
	for range 2 {
		c.must(c.Start(c.ctx, c.main))
		c.wantStatus(true, false)
	}
	c.must(c.Apply(c.ctx, c.spec))
	c.wantStatus(true, false)
	c.must(c.echo(c.main, inContainer).Close())
	c.wantError(backend.RemoveAll(c.ctx, c, c.spec.Owner, backend.KindNetwork), backend.CodeRefused)
}

func (c *contract) helpers() {
	for _, beside := range []backend.ID{"", c.main} {
		if beside != "" && c.onCluster {
			_, err := c.Connect(c.ctx, beside, c.inHelper())
			c.wantError(err, backend.CodeRefused)
			continue
		}
		helper := c.echo(beside, c.inHelper())
		containers, err := c.List(c.ctx, c.spec.Owner, backend.KindContainer)
		if len(containers) != 3 {
			c.t.Fatalf("with a helper there are %+v, and the error %v", containers, err)
		}
		c.must(helper.Close())
		c.wantWhole(c.spec.Owner)
	}
}

func (c *contract) pause() {
	if c.onCluster {
		return // There it takes the guest, which these containers lack.
	}
	pauser, err := backend.As[backend.Pauser](c.Backend)
	c.must(err)
	c.must(pauser.Pause(c.ctx, c.main))
	c.wantStatus(true, true)
	c.wantNotRunning(inContainer)
	c.must(pauser.Unpause(c.ctx, c.main))
	c.wantStatus(true, false)
	c.must(c.echo(c.main, inContainer).Close())
	c.must(pauser.Pause(c.ctx, c.main))
}

func (c *contract) stop() {
	for _, grace := range []time.Duration{0, time.Minute} {
		for range 2 {
			c.must(c.Stop(c.ctx, c.main, grace))
			if c.onCluster {
				c.wantKinds(c.spec.Owner, allKinds...) // the service's container, and not the main one
			} else if !c.wantStatus(false, false).Ended {
				c.t.Fatal("a stopped container has not ended")
			}
		}
		c.must(c.Apply(c.ctx, c.spec))
		c.must(c.Start(c.ctx, c.main))
	}
	_, err := c.Logs(c.ctx, c.main)
	c.must(err)
	c.must(c.Stop(c.ctx, c.main, 0))
	c.wantNotRunning(inContainer)
	c.wantNotRunning(c.inHelper())
	c.must(c.echo("", c.inHelper()).Close())
	if c.onCluster {
		c.must(c.Apply(c.ctx, c.spec))
	} else {
		_, err = c.Logs(c.ctx, c.main)
		c.must(err)
	}
	c.wantWhole(c.spec.Owner)
}

func (c *contract) lostNetwork() {
	c.must(backend.RemoveAll(c.ctx, c, c.spec.Owner, backend.KindNetwork))
	c.wantError(c.Start(c.ctx, c.main), backend.CodeRefused)
	c.must(backend.RemoveAll(c.ctx, c, c.spec.Owner, backend.KindContainer))
	c.wantKinds(c.spec.Owner, backend.KindVolume)
	c.must(c.Apply(c.ctx, c.spec))
	c.must(c.Start(c.ctx, c.main))
}

func (c *contract) remove() {
	resources, err := c.List(c.ctx, c.spec.Owner, allKinds...)
	c.must(err)
	interrupted, interrupt := context.WithCancel(c.ctx)
	interrupt()
	for _, resource := range slices.Concat(resources, resources) {
		c.must(c.Remove(interrupted, resource))
	}
}
