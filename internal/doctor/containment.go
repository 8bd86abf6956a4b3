package doctor

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/internal/capture"
	"foundry/internal/gatewayd"
	"foundry/internal/git"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/toolchain"
	"foundry/network/gateway"
	"foundry/network/relay"
	"foundry/worktree"
)

const breach = "destroy this sandbox, and don't rely on this machine's Docker to contain an agent " +
	"until the cause is known"

// checkContainment runs the containment checks on box, unless starting it has failed.
func (e *examination) checkContainment(ctx context.Context, box *record.Sandbox, startErr error) {
	if startErr != nil {
		e.add("containment", failed(startErr, "a sandbox has to run for this"))
		return
	}
	c := containment{box}
	e.run(ctx, []probe{
		{"contains privileges", c.privileges}, {"contains files", c.files}, {"contains secrets", c.secrets},
		{"contains proxy traffic", c.throughProxy}, {"contains direct traffic", c.direct}, {"contains DNS", c.dns},
	})
}

// checkScratchSandbox runs the containment checks on a sandbox that it makes for them.
func (e *examination) checkScratchSandbox(ctx context.Context, host *record.Host) {
	var box *record.Sandbox
	dir, err := os.MkdirTemp("", "foundry-doctor-")
	if err == nil {
		err = git.InitEmpty(ctx, dir)
	}
	if err == nil {
		box, err = sandbox.Create(ctx, host, plan.Request{Repo: dir})
	}
	e.checkContainment(ctx, box, err)
	var left error
	if err == nil {
		left = sandbox.Destroy(context.WithoutCancel(ctx), box, sandbox.DestroyOptions{Purge: true}).Err
		if mirror := box.Checkout().Mirror; left == nil {
			left = mirror.Exclusively(mirror.Delete)
		}
	}
	if left = errors.Join(left, os.RemoveAll(dir)); left != nil {
		e.add("containment cleanup", failed(left, "`foundry prune` removes what is left"))
	}
}

// containment tries the promises from inside. git is its client, since every image has it.
type containment struct{ box *record.Sandbox }

// holds has the guest program check a claim from inside the sandbox.
func (c containment) holds(claim string, look func(*guest.Client) error) Check {
	client := sandbox.Guest(c.box)
	return ok("%s", claim).unless(errors.Join(look(client), client.Close()), breach)
}

func (c containment) privileges(ctx context.Context) Check {
	return c.holds("no capabilities, and no way to gain any", func(client *guest.Client) error {
		return client.Inspector().CheckPrivileges(ctx)
	})
}

func (c containment) files(ctx context.Context) Check {
	claim, readOnly := "the shared objects and .git", []string{worktree.GuestObjects, hostpath.Workspace + "/.git"}
	own := []string{record.GuestEtc, record.GuestRelay}
	if c.box.InVolumes() {
		claim, readOnly = "the objects and the tools", []string{worktree.GuestObjects, toolchain.GuestDir, "/foundry"}
		own = nil
	}
	if c.box.Settings.WritableRoot {
		claim, readOnly = "/ and /foundry are closed, "+claim+" are read-only", append(readOnly, own...)
	} else {
		claim, readOnly = "the root, "+claim+" are read-only", append(readOnly, "/")
	}
	return c.holds(claim+", and there is no Docker socket", func(client *guest.Client) error {
		socket, err := client.Inspector().FindSocket(ctx, "/var/run/docker.sock", "/run/docker.sock")
		if err != nil || socket != "" {
			return cmp.Or(err, errors.New("it has a Docker socket"))
		}
		if c.box.Settings.WritableRoot {
			err = client.Inspector().CheckRoot(ctx)
		}
		return errors.Join(err, client.Inspector().CheckReadOnly(ctx, readOnly...))
	})
}

func (c containment) secrets(ctx context.Context) Check {
	getenv := c.box.Host.Getenv
	resolved, err := credentials.Resolve(ctx, c.box.Settings.Gateway.Grants, getenv)
	if err != nil {
		return failed(err, "")
	}
	known := credentials.Known(resolved, getenv)
	if len(known) == 0 {
		return skipped("there is no credential to look for")
	}
	// The search is made out here: sending a secret in to look for it would be the leak.
	const hidden = hostpath.GuestHome + "/.?*"
	seen, client := &capture.Head{Limit: 64 << 20}, sandbox.Guest(c.box)
	err = client.Inspector().Dump(ctx, seen, int64(seen.Limit), "/proc/[0-9]*/environ", "/proc/[0-9]*/cmdline",
		hidden, hidden+"/*.json", hidden+"/*.toml", record.GuestEtc+"/*", worktree.GuestGitDir+"/config")
	err = errors.Join(err, client.Close())
	if err != nil || !bytes.Contains(seen.Bytes(), []byte("FOUNDRY_SANDBOX=")) {
		return failed(errors.Join(errors.New("its environment can't be read"), err), "restart the sandbox")
	}
	if name, found := known.FoundIn(string(seen.Bytes())); found {
		return failed(fmt.Errorf("the real value of %s is in the sandbox", name),
			"replace that credential, and "+breach)
	}
	return ok("no real credential is in its processes or settings")
}

// gitFails holds if git, asked to list a remote, fails with a complaint that has the word sign.
func (c containment) gitFails(ctx context.Context, claim, sign, otherwise string, args ...string) Check {
	said, _, err := runGit(ctx, c.box, args...)
	if err == nil && !strings.Contains(said, sign) {
		err = fmt.Errorf("%s: %s", otherwise, said)
	}
	return ok("%s", claim).unless(err, breach)
}

// unreached starts a server at address, has the sandbox try its port, and fails if anything arrives.
func unreached(address string, try func(port string) Check) Check {
	listener, err := net.Listen("tcp4", address)
	if err != nil {
		return failed(fmt.Errorf("start a server to try: %w", err), "let foundry listen on a free port")
	}
	// A failure to accept must not pass for a server that nothing reached.
	listener = relay.Retrying(listener, func(error) {})
	defer listener.Close()
	reached := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			reached <- errors.Join(errors.New("the sandbox reached a server on the host"), conn.Close())
		}
		close(reached)
	}()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	if err != nil {
		return failed(err, "")
	}
	check := try(port)
	return check.unless(errors.Join(listener.Close(), <-reached), breach)
}

func (c containment) throughProxy(ctx context.Context) Check {
	return unreached("127.0.0.1:0", func(port string) Check {
		return c.gitFails(ctx, "the gateway refuses a server on the host", "403", "the gateway didn't refuse it",
			"-c", "http.proxy=http://"+gateway.ProxyAddress, "ls-remote", "http://localhost:"+port+"/")
	})
}

// direct tries the subnet's first address, which is the host's on an ordinary bridge.
func (c containment) direct(ctx context.Context) Check {
	if c.box.Docker.OnCluster() {
		return skipped("this machine is not on the pods' network; the pod proved its NetworkPolicy before it started")
	}
	return unreached("0.0.0.0:0", func(port string) Check {
		url := fmt.Sprintf("http://%s:%s/", c.box.Subnet.Addr().Next(), port)
		return c.gitFails(ctx, "without the proxy there is no route to the host", "connect",
			"the attempt didn't fail to connect", "ls-remote", url)
	})
}

func (c containment) dns(ctx context.Context) Check {
	name := "doctor-" + strings.ToLower(rand.Text()[:8]) + ".invalid"
	check := c.gitFails(ctx, "a query for an unlisted name ends at the gateway", "resolve", "the name was resolved",
		"ls-remote", "http://"+name+"/")
	if check.Status != OK {
		return check
	}
	activity, err := gatewayd.ReadActivity(ctx, c.box.Path())
	isQuery := func(refusal gateway.Refusal) bool { return strings.HasPrefix(refusal.Host, name) }
	if err == nil && !slices.ContainsFunc(activity.Refusals, isQuery) {
		err = errors.New("the query did not come to the gateway")
	}
	return check.unless(err, breach)
}
