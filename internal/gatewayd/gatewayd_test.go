package gatewayd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"foundry/credentials"
	"foundry/internal/audit"
	"foundry/internal/fault"
	"foundry/internal/timing"
	"foundry/network"
	"foundry/network/gateway"
	"foundry/network/relay"
	"foundry/state"
)

// TestMain lets the test binary play the gateway and the relay. A folder plays
// the container: it is running while it holds the file "up".
func TestMain(m *testing.M) {
	var err error
	switch os.Args[min(1, len(os.Args)-1)] {
	case relay.Argument:
		if len(os.Args) > 2 {
			err = serveDetached()
		} else {
			err = relay.Serve(relay.Stdio(), func(*relay.Conn) {})
		}
	case Argument:
		container := os.Args[2]
		err = Main(context.Background(), Hooks{
			Connect: func(context.Context) (io.ReadWriteCloser, error) { return startRelay(container) },
			Remote:  remoteOf(container), Git: hostGit{},
			Tasks: []func(context.Context) error{func(context.Context) error {
				return os.WriteFile(filepath.Join(container, "task"), []byte(os.Getenv("KEY")), 0o600)
			}},
		})
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type relayProcess struct {
	io.Reader
	io.WriteCloser
}

func startRelay(container string) (io.ReadWriteCloser, error) {
	argument, err := os.ReadFile(filepath.Join(container, "up"))
	if err != nil {
		return nil, ErrStopped
	}
	cmd := exec.Command(must(os.Executable()), string(argument))
	stream := relayProcess{must(cmd.StdoutPipe()), must(cmd.StdinPipe())}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return stream, os.WriteFile(filepath.Join(container, "relay"), []byte(strconv.Itoa(cmd.Process.Pid)), 0o600)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	for !done() {
		if timing.Sleep(ctx, 5*time.Millisecond) != nil {
			t.Fatalf("still waiting: %s", what)
		}
	}
}

type box struct {
	Launch
	t         *testing.T
	container string
}

func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.3:0"))
	defer listener.Close()
	return listener.Addr().String()
}

// newBox makes a sandbox whose folder is too deep for a socket's path.
func newBox(t *testing.T) *box {
	b := &box{t: t, container: t.TempDir()}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(server.Close)
	b.Launch = Launch{
		Dir:       filepath.Join(t.TempDir(), strings.Repeat("long", 30)),
		Args:      []string{b.container},
		Addresses: gateway.Addresses{Proxy: freeAddress(), DNS: "127.0.0.3:0"},
		Settings: Settings{
			Mode: network.Limited, ConnectTo: map[string]string{"web.test": server.Listener.Addr().String()},
		},
	}
	check(t, os.Mkdir(b.Dir, 0o700))
	must(credentials.EnsureCA(b.Dir))
	t.Cleanup(func() { check(t, Stop(context.Background(), b.Dir)) })
	return b
}

func (b *box) up(argument string) {
	next := filepath.Join(b.container, "next")
	check(b.t, errors.Join(os.WriteFile(next, []byte(argument), 0o600),
		os.Rename(next, filepath.Join(b.container, "up"))))
}

func (b *box) start() int {
	b.up(relay.Argument)
	return must(Start(b.t.Context(), b.Launch))
}

func (b *box) relayPID() int {
	return must(strconv.Atoi(string(must(os.ReadFile(filepath.Join(b.container, "relay"))))))
}

func (b *box) alive() bool {
	_, alive := Alive(b.Dir)
	return alive
}

func (b *box) gone() bool { return !b.alive() }

func (b *box) get() int {
	proxy := http.ProxyURL(&url.URL{Host: b.Addresses.Proxy})
	client := http.Client{Transport: &http.Transport{Proxy: proxy, DisableKeepAlives: true}}
	response, err := client.Get("http://web.test")
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func (b *box) want(status int) {
	b.t.Helper()
	if got := b.get(); got != status {
		b.t.Fatalf("got status %d, want %d", got, status)
	}
}

// setRules makes rule the only allow rule, and with denied a deny rule too.
func (b *box) setRules(rule network.Rule, denied bool) {
	check(b.t, EditRules(b.t.Context(), b.Dir, audit.Event{Kind: audit.Approval}, func(r *Rules) error {
		if r.Allow, r.Deny = []network.Rule{rule}, nil; denied {
			r.Deny = r.Allow
		}
		return nil
	}))
}

func TestStartWaitsForTheContainerAndTwoStartsMakeOneGateway(t *testing.T) {
	b := newBox(t)
	pids := make(chan int)
	for range 2 {
		go func() { pids <- must(Start(t.Context(), b.Launch)) }()
	}
	eventually(t, "a process", b.alive)
	if must(ReadStatus(t.Context(), b.Dir)).Connected {
		t.Error("connected with no container")
	}
	b.up(relay.Argument)
	pid, _ := Alive(b.Dir)
	if [2]int{<-pids, <-pids} != [2]int{pid, pid} || must(Ready(t.Context(), b.Dir)).PID != pid {
		t.Error("the pids differ")
	}
	b.want(http.StatusForbidden)
	check(t, errors.Join(Stop(t.Context(), b.Dir), Stop(t.Context(), b.Dir), Stop(t.Context(), b.Dir+"-none")))
	if _, err := ReadStatus(t.Context(), b.Dir); !errors.Is(err, ErrNotRunning) {
		t.Errorf("after Stop: %v", err)
	}
	eventually(t, "the relay ends", func() bool { return b.get() == 0 })
}

func TestAFailedOrCancelledStartLeavesNoProcess(t *testing.T) {
	b := newBox(t)
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error)
	go func() { _, err := Start(ctx, b.Launch); failed <- err }()
	eventually(t, "a process", b.alive)
	cancel()
	if err := <-failed; !errors.Is(err, context.Canceled) || b.alive() {
		t.Errorf("cancelled: %v, alive %t", err, b.alive())
	}
	b.up("-no-such-flag")
	_, err := Start(t.Context(), b.Launch)
	if fault.CodeOf(err) != fault.Gateway || !strings.Contains(err.Error(), "relay") || b.alive() {
		t.Errorf("with a broken relay: %v, alive %t", err, b.alive())
	}
}

func TestItReconnectsUntilTheContainerStops(t *testing.T) {
	b := newBox(t)
	b.start()
	first := b.relayPID()
	check(t, syscall.Kill(first, syscall.SIGKILL))
	eventually(t, "a new relay", func() bool { return b.get() == http.StatusForbidden && b.relayPID() != first })
	check(t, os.Remove(filepath.Join(b.container, "up")))
	check(t, syscall.Kill(b.relayPID(), syscall.SIGKILL))
	eventually(t, "the gateway ends", b.gone)
}

func TestASuccessorEvictsAStuckRelay(t *testing.T) {
	b := newBox(t)
	pid := b.start()
	// A frozen gateway keeps its relay, and so the ports, busy.
	check(t, syscall.Kill(pid, syscall.SIGSTOP))
	t.Cleanup(func() { check(t, syscall.Kill(pid, syscall.SIGKILL)) })
	check(t, os.Remove(filepath.Join(b.Dir, lockFile)))
	b.start()
	b.want(http.StatusForbidden)
}

func TestItEndsWithItsFolder(t *testing.T) {
	t.Parallel()
	b := newBox(t)
	b.start()
	check(t, os.Rename(b.Dir, b.Dir+"-trash"))
	b.Dir += "-trash"
	eventually(t, "the gateway ends", b.gone)
}

func TestStopSparesAProcessThatReusedThePid(t *testing.T) {
	b := newBox(t)
	bystander := exec.Command("cat")
	input := must(bystander.StdinPipe())
	check(t, bystander.Start())
	check(t, os.WriteFile(filepath.Join(b.Dir, lockFile), []byte(strconv.Itoa(bystander.Process.Pid)), 0o600))
	check(t, errors.Join(Stop(t.Context(), b.Dir), input.Close(), bystander.Wait()))
}

func TestRulesActAtOnceAndOutliveTheGatewayWithItsCounters(t *testing.T) {
	b, ctx, rule := newBox(t), t.Context(), must(network.ParseAllow("web.test"))
	b.start()
	b.want(http.StatusForbidden)
	b.setRules(rule, false)
	b.want(http.StatusOK)
	b.setRules(rule, true)
	b.want(http.StatusForbidden)
	check(t, Stop(ctx, b.Dir))
	b.setRules(rule, false)
	if saved := must(ReadActivity(ctx, b.Dir)); saved.Usage.Refusals != 2 || len(saved.Refusals) != 1 {
		t.Errorf("saved %+v", saved)
	}
	b.start()
	b.want(http.StatusOK)
	usage := must(ReadActivity(ctx, b.Dir)).Usage
	if usage.Requests != 2 || usage.BytesReceived == 0 || usage.MeanLatency() == 0 {
		t.Errorf("counted %+v", usage)
	}
	var kinds []audit.Kind
	check(t, audit.Read(b.Dir, func(e audit.Event) error { kinds = append(kinds, e.Kind); return nil }))
	if got := fmt.Sprint(kinds); got != "[request approval request approval request approval request]" {
		t.Errorf("logged %s", got)
	}
}

func TestAForwardedPortOutlivesTheGateway(t *testing.T) {
	b, ctx := newBox(t), t.Context()
	b.start()
	inside := must(network.ParseTarget(b.Settings.ConnectTo["web.test"], 0)).Port
	port := must(AddPort(ctx, b.Dir, Port{Sandbox: inside}))
	answers := func() bool {
		client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
		response, err := client.Get(fmt.Sprint("http://127.0.0.1:", port.Host))
		return err == nil && response.Body.Close() == nil
	}
	_, err := AddPort(ctx, b.Dir, Port{Host: inside, Sandbox: 1})
	if err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a busy port: %v", err)
	}
	check(t, Stop(ctx, b.Dir))
	b.start()
	if ports := must(ReadPorts(b.Dir)); len(ports) != 1 || ports[0] != port || !answers() {
		t.Errorf("after a restart: %v", ports)
	}
	check(t, RemovePort(ctx, b.Dir, port.Host))
	if len(must(ReadPorts(b.Dir))) != 0 || answers() {
		t.Error("the port is still there")
	}
}

func TestAWatcherApprovesAWaitingRequest(t *testing.T) {
	b := newBox(t)
	b.start()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	status := make(chan int, 1)
	begun := false
	check(t, WatchHeld(ctx, b.Dir, func(asked []string) {
		if !begun {
			begun = true
			go func() { status <- b.get(); cancel() }()
		}
		if len(asked) > 0 {
			b.setRules(must(network.ParseAllow(asked[0])), false)
		}
	}))
	if got := <-status; got != http.StatusOK {
		t.Errorf("got status %d", got)
	}
}

func TestATemporaryAllowEndsWhenItIsRevokedOrItsCallerIsGone(t *testing.T) {
	b, rules := newBox(t), []network.Rule{must(network.ParseAllow("web.test"))}
	b.start()
	revoke := must(TemporaryAllow(t.Context(), b.Dir, rules))
	b.want(http.StatusOK)
	check(t, revoke())
	b.want(http.StatusForbidden)

	ctx, hangUp := context.WithCancel(t.Context())
	must(TemporaryAllow(ctx, b.Dir, rules))
	b.want(http.StatusOK)
	hangUp()
	eventually(t, "a refusal", func() bool { return b.get() == http.StatusForbidden })
}

func TestSecretsShowInNoFileAndNoProcessListing(t *testing.T) {
	const key = "real-key-0123456789"
	t.Setenv("KEY", key)
	b := newBox(t)
	wanted := []credentials.Config{{Env: "KEY", Hosts: []string{"web.test"}}}
	b.Settings.Grants = must(credentials.Plan(wanted, state.Home(t.TempDir()), func(string) string { return "" }))
	b.Secrets = must(credentials.Resolve(t.Context(), b.Settings.Grants, os.Getenv))
	pid := b.start()
	b.want(http.StatusOK)
	check(t, Refresh(t.Context(), b.Dir, b.Secrets))
	if err := Refresh(t.Context(), b.Dir, nil); err == nil || !strings.Contains(err.Error(), "KEY is missing") {
		t.Errorf("refreshing with nothing: %v", err)
	}
	process := fmt.Sprint("/proc/", pid)
	for _, path := range append(must(filepath.Glob(b.Dir+"/*.[^s]*")), process+"/environ", process+"/cmdline") {
		if strings.Contains(string(must(os.ReadFile(path))), key) {
			t.Errorf("%s holds the key", path)
		}
	}
	eventually(t, "a task sees the caller's variables", func() bool {
		seen, err := os.ReadFile(filepath.Join(b.container, "task"))
		return err == nil && string(seen) == key
	})
}
