package gatewayd

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"foundry/credentials"
	"foundry/internal/audit"
	"foundry/internal/git"
	"foundry/internal/githttp"
	"foundry/network"
	"foundry/network/gateway"
	"foundry/network/relay"
	"foundry/worktree"
	"foundry/worktree/push"
)

// The pod runs in the test's own process. The file "pod" in the container's folder has its address while it does.

func podDialer(container string) PodDialer {
	return func(context.Context) (io.ReadWriteCloser, error) {
		address, err := os.ReadFile(filepath.Join(container, "pod"))
		if err != nil {
			return nil, ErrStopped
		}
		return net.Dial("tcp", string(address))
	}
}

func remoteOf(container string) *Remote {
	if _, err := os.Stat(filepath.Join(container, "pod")); err != nil {
		return nil
	}
	origin := worktree.Source{Name: "app", Location: "https://git.test/app.git", Origin: "https://git.test/app.git"}
	return &Remote{
		Dial:           podDialer(container),
		SandboxAddress: func(context.Context) (netip.Addr, error) { return netip.ParseAddr("127.0.0.1") },
		Git: func() githttp.Settings {
			return githttp.Settings{Repos: worktree.AllowedRepos{Origin: origin}}
		},
		Origin: func() push.Pusher {
			return push.Pusher{Origin: push.NewUnattendedRemote(container, origin, git.Transfer{})}
		},
	}
}

const livesWith = "DETACHED_RELAY_LIVES_WITH"

// serveDetached ends with its test's folder, as the real one does with its pod.
func serveDetached() error {
	go func() {
		for range time.Tick(20 * time.Millisecond) {
			if _, err := os.Stat(os.Getenv(livesWith)); err != nil {
				os.Exit(0)
			}
		}
	}()
	return relay.ServeDetached(relay.Stdio())
}

type hostGit struct{}

func (hostGit) Hosts() []network.Target            { return nil }
func (hostGit) Claims(network.Target, string) bool { return false }
func (hostGit) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	gateway.RecordPush(r.Context(), audit.Event{Detail: "by the host"})
	_, _ = io.WriteString(w, "the host has "+r.URL.String())
}

type remoteBox struct {
	*box
	secrets string
	address string
	lose    func()
}

// newRemoteBox makes a sandbox whose key leads to api.test, which echoes it in capitals.
func newRemoteBox(t *testing.T, from credentials.Source) *remoteBox {
	b := &remoteBox{box: newBox(t), secrets: t.TempDir()}
	api := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, strings.ToUpper(r.Header.Get("X-Api-Key")))
	}))
	roots := t.TempDir()
	ca := must(credentials.EnsureCA(roots))
	api.TLS = &tls.Config{Certificates: []tls.Certificate{*must(ca.Leaf("api.test"))}}
	api.StartTLS()
	t.Cleanup(api.Close)
	check(t, os.WriteFile(filepath.Join(roots, "roots"), ca.CertPEM(), 0o600))
	t.Setenv("NODE_EXTRA_CA_CERTS", filepath.Join(roots, "roots"))
	t.Setenv(livesWith, b.container)
	for _, name := range append([]string{"SSL_CERT_FILE", "GIT_SSL_CAINFO"}, proxyVariables...) {
		t.Setenv(name, "")
	}
	b.Settings.ConnectTo["api.test"] = api.Listener.Addr().String()
	key := credentials.Config{Env: "KEY", From: from, Hosts: []string{"api.test"}}
	b.Settings.Grants = []credentials.Grant{{Config: key, Placeholder: "placeholder-of-the-key"}}
	b.startPod()
	return b
}

func (b *remoteBox) startPod() {
	listener, file := must(net.Listen("tcp", "127.0.0.1:0")), filepath.Join(b.container, "pod")
	b.address = listener.Addr().String()
	check(b.t, os.WriteFile(file, []byte(b.address), 0o600))
	p := &pod{dir: b.t.TempDir(), secrets: b.secrets, log: log.New(io.Discard, "", 0)}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	host := relay.FingerprintOf(must(credentials.LoadCA(b.Dir)).Key().Leaf)
	go func() { ended <- p.serve(ctx, listener, host) }()
	b.lose = sync.OnceFunc(func() {
		check(b.t, os.Remove(file))
		cancel()
		check(b.t, <-ended)
	})
	b.t.Cleanup(b.lose)
}

// fetch returns the body that the sandbox gets, or "" if it has no network.
func (b *remoteBox) fetch(address string) string {
	client := http.Client{Transport: &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Host: b.Addresses.Proxy}), DisableKeepAlives: true,
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}}
	request := must(http.NewRequest(http.MethodGet, address, nil))
	request.Header.Set("X-Api-Key", b.Settings.Grants[0].Placeholder)
	response, err := client.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	return string(must(io.ReadAll(response.Body)))
}

func (b *remoteBox) wantBody(address, want string) {
	b.t.Helper()
	if got := b.fetch(address); !strings.Contains(got, want) {
		b.t.Fatalf("%s gave %q, want %q", address, got, want)
	}
}

func (b *remoteBox) events(matches func(audit.Event) bool) (count int) {
	check(b.t, audit.Read(b.Dir, func(event audit.Event) error {
		if matches(event) {
			count++
		}
		return nil
	}))
	return count
}

func usesKey(event audit.Event) bool { return slices.Contains(event.Credentials, "KEY") }

func TestARemoteGatewayWorksWithoutItsLinkWhichCatchesUp(t *testing.T) {
	const repository = "https://git.test/app.git/info/refs?service=git-upload-pack"
	b, web := newRemoteBox(t, credentials.Source{Env: "KEY"}), must(network.ParseAllow("web.test"))
	b.Secrets = credentials.Secrets{"KEY": credentials.NewSecret("the-real-key")}
	pid := b.start()
	b.wantBody("https://api.test", "THE-REAL-KEY")
	b.wantBody(repository, "the host has "+repository)
	revoke := must(TemporaryAllow(t.Context(), b.Dir, []network.Rule{web}))
	b.want(http.StatusOK)

	check(t, syscall.Kill(pid, syscall.SIGKILL))
	eventually(t, "the link's end", b.gone)
	eventually(t, "the end of the temporary rule", func() bool { return b.get() == http.StatusForbidden })
	check(t, revoke())
	b.wantBody("https://api.test", "THE-REAL-KEY")
	b.wantBody(repository, "commits wait")
	b.setRules(web, false)

	b.Secrets, b.Rejoin = nil, true
	b.start()
	b.want(http.StatusOK)
	b.setRules(web, true)
	b.want(http.StatusForbidden)
	check(t, Refresh(t.Context(), b.Dir, credentials.Secrets{"KEY": credentials.NewSecret("the-next-key")}))
	check(t, Stop(t.Context(), b.Dir))
	b.wantBody("https://api.test", "THE-NEXT-KEY")

	check(t, Finish(t.Context(), b.Dir, podDialer(b.container)))
	eventually(t, "the end of the network", func() bool { return b.get() == 0 })
	pushes := b.events(func(e audit.Event) bool { return e.Kind == audit.Push && e.Host == "git.test" })
	if uses, used := b.events(usesKey), must(ReadActivity(t.Context(), b.Dir)).Usage; uses != 3 || pushes == 0 ||
		used.Requests < 7 || used.Refusals < 2 {
		t.Errorf("the log has %d uses of the key and %d pushes, and the counters are %+v", uses, pushes, used)
	}
}

func TestALostPodFailsClosedAndItsSuccessorGoesOnCounting(t *testing.T) {
	b := newRemoteBox(t, credentials.Source{Secret: "keys"})
	b.up(relay.Argument)
	_, err := Start(t.Context(), b.Launch)
	if err == nil || !strings.Contains(err.Error(), "Secret keys doesn't exist") {
		t.Fatalf("without the Secret: %v", err)
	}
	check(t, os.WriteFile(filepath.Join(b.secrets, "KEY"), []byte("key-of-the-secret\n"), 0o600))
	b.start()
	b.wantBody("https://api.test", "KEY-OF-THE-SECRET")
	must(Ready(t.Context(), b.Dir))

	stranger := relay.Pinned(must(relay.NewKey()), "")
	stranger.VerifyConnection = nil
	conn := must(tls.Dial("tcp", b.address, stranger))
	if _, err := conn.Read(make([]byte, 1)); err == nil || !strings.Contains(err.Error(), "bad certificate") {
		t.Errorf("with another key: %v", err)
	}
	relay.Hangup(conn)

	b.lose()
	eventually(t, "the end of the network", func() bool { return b.get() == 0 })
	if _, err := Ready(t.Context(), b.Dir); !errors.Is(err, ErrNotRunning) {
		t.Fatalf("with the pod lost: %v", err)
	}
	b.startPod()
	b.start()
	b.wantBody("https://api.test", "KEY-OF-THE-SECRET")
	used := must(Ready(t.Context(), b.Dir)).Usage
	gaps := b.events(func(e audit.Event) bool { return e.Kind == audit.Dropped })
	if b.events(usesKey) != 2 || gaps != 1 || used.Requests != 2 {
		t.Errorf("the log has %d uses and %d gaps, and the counters are %+v", b.events(usesKey), gaps, used)
	}
}

func TestTheLogCountsTheEventsThatAFullQueueHasLost(t *testing.T) {
	var queue eventQueue
	long, total := strings.Repeat("x", 500), 0
	for ; queue.gone == 0; total++ {
		check(t, queue.add(audit.Event{Kind: audit.Request, Credentials: slices.Repeat([]string{long}, 200)}))
	}
	r := records{dir: t.TempDir(), changed: func() {}}
	check(t, errors.Join(r.follow("pod"), r.store(queue.after(0))))
	var first []audit.Event
	check(t, audit.Read(r.dir, func(event audit.Event) error { first = append(first, event); return nil }))
	rest := queue.after(r.cursor.Events)
	if first[0].Kind != audit.Dropped || first[0].Count != 1 || rest.Skipped != int64(len(first)) || !rest.More {
		t.Errorf("%d events begin with %s %d, and the rest after %d",
			len(first), first[0].Kind, first[0].Count, rest.Skipped)
	}
	if left := queue.after(int64(total)); len(left.Events) > 0 || left.More || queue.size != 0 {
		t.Errorf("%d events and %d bytes are left", len(left.Events), queue.size)
	}
}
