package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"foundry/credentials"
	"foundry/internal/audit"
	"foundry/network"
	"foundry/network/relay"
)

const (
	realKey     = "real-key/0123456789+abcdef"
	placeholder = "foundry-placeholder-TEST"
	patience    = 20 * time.Second
)

// rig is a gateway and a real relay, with local servers that play the internet.
type rig struct {
	*Gateway
	t        *testing.T
	config   Config
	hostEnv  map[string]string
	internet *credentials.CA
	bundle   string
	at       Addresses
	client   *http.Client

	mu      sync.Mutex
	events  []audit.Event
	lookups int
}

// LookupNetIP keeps the tests' queries on this machine. Names that start with "local" are on loopback.
func (r *rig) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lookups++
	if strings.HasPrefix(host, "local") || host == "127.0.0.1" {
		return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
	}
	return nil, &net.DNSError{Name: host, Err: "no such host", IsNotFound: true}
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
	deadline := time.After(patience)
	for !done() {
		select {
		case <-deadline:
			t.Fatalf("still waiting: %s", what)
		case <-time.After(2 * time.Millisecond):
		}
	}
}

func rules(texts ...string) (parsed []network.Rule) {
	for _, text := range texts {
		parsed = append(parsed, must(network.ParseDeny(text)))
	}
	return parsed
}

func newRig(t *testing.T, allow ...string) *rig {
	dir := t.TempDir()
	r := &rig{t: t, internet: must(credentials.EnsureCA(t.TempDir())), bundle: filepath.Join(dir, "bundle.pem")}
	r.hostEnv = map[string]string{"SSL_CERT_FILE": filepath.Join(dir, "internet.pem")}
	r.config = Config{
		Settings:  Settings{Mode: network.Limited, Allow: rules(allow...), ConnectTo: map[string]string{}},
		Secrets:   credentials.Secrets{},
		CA:        must(credentials.EnsureCA(dir)),
		Getenv:    func(name string) string { return r.hostEnv[name] },
		Resolver:  r,
		Addresses: Addresses{Proxy: "127.0.0.1:0", DNS: "127.0.0.2:0"},
		Audit: func(event audit.Event) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.events = append(r.events, event)
		},
	}
	check(t, os.WriteFile(r.hostEnv["SSL_CERT_FILE"], r.internet.CertPEM(), 0o600))
	check(t, os.WriteFile(r.bundle, slices.Concat(r.internet.CertPEM(), r.config.CA.CertPEM()), 0o600))
	return r
}

// grant adds the credential KEY for hosts, and returns it for more settings.
func (r *rig) grant(hosts ...string) *credentials.Grant {
	r.config.Secrets["KEY"] = credentials.NewSecret(realKey)
	r.config.Settings.Grants = []credentials.Grant{
		{Config: credentials.Config{Env: "KEY", Hosts: hosts}, Placeholder: placeholder},
	}
	return &r.config.Settings.Grants[0]
}

func (r *rig) start() {
	r.Gateway = must(New(r.config))
	near, far := net.Pipe()
	ctx, cancel := context.WithCancel(context.Background())
	ready, ended := make(chan Addresses), make(chan error, 2)
	go func() { ended <- relay.Serve(far, nil) }()
	go func() { ended <- r.Serve(ctx, near, func(at Addresses) { ready <- at }) }()
	select {
	case r.at = <-ready:
	case err := <-ended:
		r.t.Fatalf("no relay: %v", err)
	}
	r.client = r.clientVia("http")
	r.t.Cleanup(func() {
		cancel()
		if err := errors.Join(<-ended, <-ended); err != nil && !errors.Is(err, io.ErrClosedPipe) {
			r.t.Error(err)
		}
		r.Close()
	})
}

func (r *rig) trust(name string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(r.bundle)))
	return &tls.Config{RootCAs: roots, ServerName: name}
}

func (r *rig) clientVia(scheme string) *http.Client {
	return &http.Client{Timeout: patience, Transport: &http.Transport{
		Proxy:           http.ProxyURL(&url.URL{Scheme: scheme, Host: r.at.Proxy}),
		TLSClientConfig: r.trust(""), ForceAttemptHTTP2: true,
	}}
}

// site is a local server that plays a host, and remembers its requests.
type site struct {
	address string
	mu      sync.Mutex
	seen    []*http.Request
}

// serve plays host, with TLS unless host ends in ":80". A nil handler says hello.
func (r *rig) serve(host string, handler http.HandlerFunc) *site {
	s := &site{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		s.mu.Lock()
		s.seen = append(s.seen, req.Clone(context.Background()))
		s.mu.Unlock()
		if handler != nil {
			handler(w, req)
		} else {
			must(io.WriteString(w, "hello"))
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if name, port, _ := strings.Cut(host, ":"); port == "80" {
		server.Start()
	} else {
		server.EnableHTTP2 = true
		server.TLS = &tls.Config{
			Certificates: []tls.Certificate{*must(r.internet.Leaf(name))}, NextProtos: []string{"h2", "http/1.1"},
		}
		server.StartTLS()
	}
	r.t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	s.address = server.Listener.Addr().String()
	r.config.Settings.ConnectTo[host] = s.address
	return s
}

func (s *site) port() string { return s.address[strings.LastIndex(s.address, ":")+1:] }

func (s *site) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.seen)
}

func (s *site) last() *http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen[len(s.seen)-1]
}

func (s *site) saw(t *testing.T, want int) {
	t.Helper()
	if got := s.count(); got != want {
		t.Errorf("the server saw %d requests, want %d", got, want)
	}
}

// send returns the status and body, or the error, as one text. headers are names and values in turn.
func (r *rig) send(method, address, body string, headers ...string) string {
	request := must(http.NewRequest(method, address, strings.NewReader(body)))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := r.client.Do(request)
	if err != nil {
		return "error: " + err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return "error: " + err.Error()
	}
	return response.Status + " " + string(text)
}

func (r *rig) get(address string, headers ...string) string {
	return r.send(http.MethodGet, address, "", headers...)
}

func (r *rig) dial() net.Conn {
	conn := must(net.Dial("tcp", r.at.Proxy))
	r.t.Cleanup(func() { relay.Hangup(conn) })
	check(r.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

// connectTo returns a tunnel, and the proxy's answer.
func (r *rig) connectTo(address string) (net.Conn, string) {
	conn := r.dial()
	must(io.WriteString(conn, "CONNECT "+address+" HTTP/1.1\r\nHost: proxy\r\n\r\n"))
	return conn, readHead(conn)
}

func readHead(conn net.Conn) (head string) {
	for next := make([]byte, 1); !strings.HasSuffix(head, "\r\n\r\n"); head += string(next) {
		if _, err := conn.Read(next); err != nil {
			return head + err.Error()
		}
	}
	return head
}

// run runs a real client with a sandbox's environment, and returns all that it printed.
func (r *rig) run(name string, args ...string) string {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = r.t.TempDir()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + cmd.Dir}
	for name, value := range Environment(r.bundle, r.config.Settings.Grants) {
		cmd.Env = append(cmd.Env, name+"="+strings.ReplaceAll(value, ProxyAddress, r.at.Proxy))
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		return string(output) + err.Error()
	}
	return string(output)
}

func (r *rig) logged(match func(audit.Event) bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.events, match)
}

func has(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("got %.600q, want it to hold %q", got, want)
		}
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}
