package approvals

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
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"foundry/credentials"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/record"
	"foundry/internal/timing"
	"foundry/network"
	"foundry/network/gateway"
	"foundry/network/relay"
	"foundry/state"
)

const waitLimit = 20 * time.Second

// TestMain lets the test binary be a sandbox's gateway process, with a relay of its own on loopback.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != gatewayd.Argument {
		os.Exit(m.Run())
	}
	connect := func(context.Context) (io.ReadWriteCloser, error) {
		near, far := net.Pipe()
		go func() { fmt.Fprintln(os.Stderr, "the relay ended:", relay.Serve(far, nil)) }()
		return near, nil
	}
	if err := gatewayd.Main(context.Background(), gatewayd.Hooks{Connect: connect}); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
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

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(waitLimit):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}

func eventually(t *testing.T, done func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	defer cancel()
	for !done() {
		check(t, timing.Sleep(ctx, 2*time.Millisecond))
	}
}

func newQueue(t *testing.T) Queue {
	dir := t.TempDir()
	env := map[string]string{"HOME": dir}
	host := &record.Host{Home: state.Home(filepath.Join(dir, "home")), Getenv: func(k string) string { return env[k] }}
	check(t, host.Home.Create())
	return Queue{host}
}

// watch runs a watcher until leave is called, or the test ends.
func watch(t *testing.T, q Queue, names ...string) (shown <-chan Item, leave func()) {
	shown, _, leave = watchAll(t, q, names...)
	return shown, leave
}

// watchAll is watch that also delivers how each question has ended.
func watchAll(t *testing.T, q Queue, names ...string) (shown, over <-chan Item, leave func()) {
	ends := make(chan Item, 16)
	ctx, cancel := context.WithCancel(t.Context())
	items, begun, ended := make(chan Item, 16), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		show := func(_ context.Context, item Item) error {
			map[bool]chan Item{true: items, false: ends}[item.Event == Asked] <- item
			return nil
		}
		if err := q.Watch(ctx, names, func() { close(begun) }, show); !errors.Is(err, context.Canceled) {
			t.Errorf("the watcher ended with %v", err)
		}
	}()
	receive(t, begun)
	leave = func() { cancel(); <-ended }
	t.Cleanup(leave)
	return items, ends, leave
}

// answerCode is the code with which an answer fails, or "".
func answerCode(t *testing.T, q Queue, id string, answer Answer) fault.Code {
	if _, err := q.Answer(t.Context(), id, answer); err != nil {
		return fault.CodeOf(err)
	}
	return ""
}

// testBox is a sandbox with a real gateway and no container. One local server plays a.test and b.test.
type testBox struct {
	*record.Sandbox
	t       *testing.T
	proxy   string
	reached atomic.Int32
}

func startBox(t *testing.T, q Queue, name string) *testBox {
	free := must(net.Listen("tcp", "127.0.0.4:0"))
	b := &testBox{t: t, proxy: free.Addr().String(), Sandbox: &record.Sandbox{Host: q.Host}}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { b.reached.Add(1) }))
	t.Cleanup(server.Close)
	at := server.Listener.Addr().String()
	b.Record = record.Record{Version: record.Version, ID: record.NewID(), Name: name, Phase: record.Ready}
	b.Source.Key, b.Branch, b.Base = "repo", "work", "base"
	settings := gateway.Settings{Mode: network.Limited, ConnectTo: map[string]string{"a.test": at, "b.test": at}}
	b.Settings.Gateway = settings
	check(t, errors.Join(os.MkdirAll(b.Path(), 0o700), b.Save(), free.Close()))
	must(credentials.EnsureCA(b.Path()))
	addresses := gateway.Addresses{Proxy: b.proxy, DNS: "127.0.0.4:0"}
	must(gatewayd.Start(t.Context(), gatewayd.Launch{Dir: b.Path(), Settings: settings, Addresses: addresses}))
	t.Cleanup(func() { check(t, gatewayd.Stop(context.Background(), b.Path())) })
	return b
}

// get sends a request from the sandbox. Its status is 0 if it fails.
func (b *testBox) get(host string) <-chan int {
	status := make(chan int, 1)
	go func() {
		defer close(status)
		transport := &http.Transport{Proxy: http.ProxyURL(&url.URL{Host: b.proxy}), DisableKeepAlives: true}
		if response, err := (&http.Client{Transport: transport}).Get("http://" + host); err == nil {
			defer response.Body.Close()
			status <- response.StatusCode
		}
	}()
	return status
}

// hold sends requests until one waits, as a watcher takes a moment to reach the gateway.
func (b *testBox) hold(host string, shown <-chan Item) (item Item, status <-chan int) {
	eventually(b.t, func() bool {
		status = b.get(host)
		select {
		case item = <-shown:
		case <-status:
		}
		return item.ID != ""
	})
	return item, status
}
