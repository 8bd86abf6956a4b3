package gatewayd

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"foundry/internal/githttp"
	"foundry/network/gateway"
	"foundry/network/relay"
)

// A link and its pod share one TLS connection, through a port-forward. Each makes calls to the other over that, in the
// protocol of the control socket.

const (
	// PodArgument is the hidden first argument that makes the binary call ServePod.
	PodArgument = "gateway-pod"
	// PodPort is where a remote gateway listens for its link, on its pod's loopback.
	PodPort = 7380
	// PodSecrets is the folder at which the pod has the user's Secret, if there is one.
	PodSecrets = "/foundry-secret"

	// syncInterval is how often a link asks for news. A pod gives up a link that has been silent for longestSilence,
	// since a machine that goes to sleep closes nothing.
	syncInterval   = time.Second
	longestSilence = 20 * time.Second
)

// podConfig is what the call "start" brings. The pod keeps CA and Secrets in memory only.
type podConfig struct {
	Name      string            `json:"name"`
	Settings  Settings          `json:"settings"`
	Addresses gateway.Addresses `json:"addresses"`
	Secrets   map[string]string `json:"secrets"`
	CA        string            `json:"ca"`
	// Roots are the certificates that the user's machine trusts.
	Roots    []byte           `json:"roots"`
	Activity Activity         `json:"activity"`
	Git      githttp.Settings `json:"git"`
}

// relayAddress is what the call "connect" brings. An empty one leaves the sandbox without a network.
type relayAddress struct {
	Address string            `json:"address"`
	Key     relay.Fingerprint `json:"key"`
}

// news answers the call "sync", which brings the number of audit events that the host has stored.
type news struct {
	Started   bool `json:"started"`
	Connected bool `json:"connected"`
	// Trouble is why the gateway last failed to reach the relay.
	Trouble  string   `json:"trouble,omitempty"`
	Activity Activity `json:"activity"`
	// Events come after the first Skipped of all so far. More says that further ones wait.
	Skipped int64             `json:"skipped"`
	Events  []json.RawMessage `json:"events,omitempty"`
	More    bool              `json:"more,omitempty"`
}

// hookHeader marks a sandbox's request that the pod hands to the link, and names the hook that is to answer.
const (
	hookHeader   = "Foundry-Hook"
	gitHook      = "git"
	programsHook = "programs"
)

// peer is the other end of the connection between a link and its pod.
type peer struct{ *relay.Mux }

func (p peer) dial() (net.Conn, error) { return p.Open() }

func ask[Out, In any](ctx context.Context, to peer, name string, in In) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, longestSilence)
	defer cancel()
	return decodeAnswer[Out](postTo(ctx, to.dial, name, in))
}

func tell[In any](ctx context.Context, to peer, name string, in In) error {
	_, err := ask[none](ctx, to, name, in)
	return err
}

// forward has the peer answer a request. hook is empty for a call. After an error, nothing has been answered.
func (p *peer) forward(hook string, w http.ResponseWriter, r *http.Request) (unanswered error) {
	if p == nil {
		return errors.New("it is not connected")
	}
	proxy := httputil.ReverseProxy{
		Transport: dialer(p.dial).transport(), FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = "http", "gateway", r.In.URL.Host
			r.Out.Header.Set(hookHeader, hook)
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { unanswered = err },
	}
	proxy.ServeHTTP(w, r)
	return unanswered
}

// serve answers the peer until the connection ends, and then ends all that it has asked for.
func (p peer) serve(handler http.Handler, logger *log.Logger) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: logger}
	return errors.Join(server.Serve(peerListener(p)), server.Close())
}

type peerListener struct{ *relay.Mux }

func (l peerListener) Accept() (net.Conn, error) { return l.Mux.Accept() }
func (peerListener) Addr() net.Addr              { return &net.TCPAddr{} }
