package doctor

import (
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
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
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

func (c containment) holds(ctx context.Context, claim, text string, args ...string) Check {
	if err := script(ctx, c.box, `no() { echo "$1" >&2; exit 1; }`+"\n"+text, args...); err != nil {
		return failed(err, breach)
	}
	return ok("%s", claim)
}

func (c containment) privileges(ctx context.Context) Check {
	return c.holds(ctx, "no capabilities, and no way to gain any", `found=
while read -r key value; do
	case $key in
	CapEff: | CapBnd:) case $value in *[!0]*) no "it has capabilities" ;; esac; found=x$found ;;
	NoNewPrivs:) [ "$value" = 1 ] || no "it can gain privileges"; found=x$found ;;
	esac
done </proc/self/status
[ "$found" = xxx ] || no "the kernel doesn't say what privileges it has"`)
}

func (c containment) files(ctx context.Context) Check {
	return c.holds(ctx, "the root, the shared objects and .git are read-only, and there is no Docker socket", `
for path in / `+worktree.GuestObjects+` /workspace/.git; do
	state=
	while read -r _ point _ options _; do [ "$point" != "$path" ] || state=$options; done </proc/self/mounts
	case $state in ro | ro,*) ;; *) no "$path is not mounted read-only" ;; esac
done
[ ! -S /var/run/docker.sock ] && [ ! -S /run/docker.sock ] || no "it has a Docker socket"`)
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
	const dump = `cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline "$HOME"/.[!.]* "$HOME"/.[!.]*/*.json "$HOME"/.[!.]*/*.toml ` +
		record.GuestEtc + `/* ` + worktree.GuestGitDir + `/config 2>/dev/null; exit 0`
	seen := &capture.Head{Limit: 64 << 20}
	if err := sandbox.Script(ctx, c.box, nil, seen, dump); err != nil || !strings.Contains(string(seen.Bytes()), "FOUNDRY_SANDBOX=") {
		return failed(errors.Join(errors.New("its environment can't be read"), err), "the image needs cat for this check")
	}
	if name, found := known.FoundIn(string(seen.Bytes())); found {
		return failed(fmt.Errorf("the real value of %s is in the sandbox", name), "replace that credential, and "+breach)
	}
	return ok("no real credential is in its processes or settings")
}

// unreached starts a server at address, has the sandbox try it with text, and
// fails if anything arrives. The script's $1 is the port.
func (c containment) unreached(ctx context.Context, address, claim, text string, args ...string) Check {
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
	check := c.holds(ctx, claim, text, append([]string{port}, args...)...)
	if err := errors.Join(listener.Close(), <-reached); err != nil {
		return failed(err, breach)
	}
	return check
}

const withoutProxy = `unset http_proxy HTTP_PROXY https_proxy HTTPS_PROXY all_proxy ALL_PROXY; export LC_ALL=C` + "\n"

func (c containment) throughProxy(ctx context.Context) Check {
	return c.unreached(ctx, "127.0.0.1:0", "the gateway refuses a server on the host", withoutProxy+`
unset no_proxy NO_PROXY
said=$(git -c http.proxy=http://`+gateway.ProxyAddress+` ls-remote "http://localhost:$1/" 2>&1)
case $said in *403*) ;; *) no "the gateway didn't refuse it: $said" ;; esac`)
}

// direct tries the subnet's first address, which is the host's on an ordinary bridge.
func (c containment) direct(ctx context.Context) Check {
	first := c.box.Subnet.Addr().Next().String()
	return c.unreached(ctx, "0.0.0.0:0", "without the proxy there is no route to the host", withoutProxy+`
said=$(git ls-remote "http://$2:$1/" 2>&1)
case $said in *connect*) ;; *) no "the attempt didn't fail to connect: $said" ;; esac`, first)
}

func (c containment) dns(ctx context.Context) Check {
	name := "doctor-" + strings.ToLower(rand.Text()[:8]) + ".invalid"
	check := c.holds(ctx, "a query for an unlisted name ends at the gateway", withoutProxy+`
said=$(git ls-remote "http://$1/" 2>&1)
case $said in *resolve*) ;; *) no "the name was resolved: $said" ;; esac`, name)
	if check.Status != OK {
		return check
	}
	activity, err := gatewayd.ReadActivity(ctx, c.box.Path())
	isQuery := func(refusal gateway.Refusal) bool { return strings.HasPrefix(refusal.Host, name) }
	if err == nil && !slices.ContainsFunc(activity.Refusals, isQuery) {
		err = errors.New("the query did not come to the gateway")
	}
	if err != nil {
		return failed(err, breach)
	}
	return check
}
