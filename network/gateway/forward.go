package gateway

import (
	"compress/gzip"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"foundry/credentials"
	"foundry/internal/audit"
	"foundry/network"
)

// exchange is one request on its way to a server, and the reply on its way back.
type exchange struct {
	gateway *Gateway
	target  network.Target
	event   audit.Event
	// used holds the grants whose real value the request carries.
	used   []*grant
	echoes credentials.Scrubber
	// guarded is set where the host gets credentials, so that its replies are read.
	guarded bool
	began   time.Time
}

func (g *Gateway) forward(w http.ResponseWriter, r *http.Request, target network.Target, event audit.Event) {
	x := &exchange{gateway: g, target: target, event: event, began: time.Now()}
	// Any other protocol would carry requests past the rules.
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		r.Header.Del("Upgrade")
	}
	if refused := x.authorize(r); refused != nil {
		g.recorder.refuse(event, refused).write(w)
		return
	}
	transport := x.route(r)
	if refused := x.checkGitHub(r, transport); refused != nil {
		g.recorder.refuse(event, refused).write(w)
		return
	}
	g.recorder.allowed(x.event)
	if g.hosts.followsRedirects(r, target) {
		transport = redirectFollower{transport, x}
	}
	// Without this, net/http guesses a type for a reply that has none.
	w.Header()["Content-Type"] = nil
	proxy := httputil.ReverseProxy{
		Rewrite:        x.rewrite,
		Transport:      transport,
		ModifyResponse: x.reply,
		BufferPool:     &g.buffers,
		ErrorLog:       log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			g.recorder.fail(event, target, scrubbedError{err, &x.echoes}).write(w)
		},
	}
	if x.guarded {
		w = finalOnly{w}
	}
	proxy.ServeHTTP(w, r)
}

func (x *exchange) rewrite(r *httputil.ProxyRequest) {
	// ReverseProxy drops what Go can't parse, but only the server's reading counts.
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	// A request's trailers are filled in at the end of its body.
	r.Out.Trailer = r.In.Trailer
	if x.guarded {
		r.Out.Header.Set("Accept-Encoding", "identity")
		r.Out.Header.Del("Sec-Websocket-Extensions")
	}
}

func (x *exchange) reply(response *http.Response) error {
	x.gateway.recorder.answered(time.Since(x.began))
	if !x.guarded {
		return nil
	}
	x.echoes.Header(response.Header)
	if socket, ok := response.Body.(io.ReadWriteCloser); ok && response.StatusCode == http.StatusSwitchingProtocols {
		response.Body = maskedSocket{socket, x.meteredSocket(socket), &x.echoes}
		return nil
	}
	method := response.Request.Method
	if method == http.MethodHead || response.ContentLength == 0 || response.StatusCode == http.StatusNotModified {
		return nil
	}
	body, err := decoded(response)
	if err != nil {
		return err
	}
	scrubTrailers := func() { x.echoes.Header(response.Trailer) }
	response.Body = scrubbedBody{x.echoes.Reader(x.metered(method, body)), response.Body, scrubTrailers}
	response.ContentLength = -1
	response.Header.Del("Content-Length")
	return nil
}

// decoded undoes the compression of a server that was asked for none.
func decoded(response *http.Response) (io.Reader, error) {
	switch encoding := strings.ToLower(strings.Join(response.Header.Values("Content-Encoding"), ",")); encoding {
	case "", "identity":
		return response.Body, nil
	case "gzip":
		response.Header.Del("Content-Encoding")
		return gzip.NewReader(response.Body)
	default:
		return nil, fmt.Errorf("its reply is encoded as %q, and so can't be checked for secrets", encoding)
	}
}

// scrubbedBody calls closed once the trailers are in, and before they are passed on.
type scrubbedBody struct {
	io.Reader
	source io.Closer
	closed func()
}

func (b scrubbedBody) Close() error {
	defer b.closed()
	return b.source.Close()
}

type maskedSocket struct {
	io.WriteCloser
	from   io.Reader
	echoes *credentials.Scrubber
}

func (m maskedSocket) Read(p []byte) (int, error) {
	n, err := m.from.Read(p)
	m.echoes.Mask(p[:n])
	return n, err
}

// scrubbedError is for errors that quote what a server sent.
type scrubbedError struct {
	cause  error
	echoes *credentials.Scrubber
}

func (e scrubbedError) Error() string { return e.echoes.String(e.cause.Error()) }
func (e scrubbedError) Unwrap() error { return e.cause }

// finalOnly drops interim replies, whose headers are not scrubbed.
type finalOnly struct{ http.ResponseWriter }

func (w finalOnly) WriteHeader(status int) {
	if status >= http.StatusOK {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w finalOnly) Unwrap() http.ResponseWriter { return w.ResponseWriter }

const bufferSize = 64 << 10

type bufferPool struct{ pool sync.Pool }

func (b *bufferPool) Get() []byte {
	if buffer, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }
