package gateway

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"foundry/internal/audit"
	"foundry/network"
	"foundry/network/relay"
)

// serveProxy serves HTTP and SOCKS5 on one port.
func (s *session) serveProxy(c *client) {
	first, err := c.peek()
	switch {
	case err != nil:
		relay.Hangup(c)
	case first == socksVersion:
		s.serveSOCKS(c)
	default:
		c.clearDeadline()
		s.web.give(c)
	}
}

// ServeHTTP gets every request: to the proxy, in an opened tunnel, or on the transparent path.
func (s *session) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := clientOf(r.Context())
	if r.Method == http.MethodConnect && c.target.Host == "" && c.port == 0 {
		s.serveConnect(w, r, c)
		return
	}
	// A body of unknown length may be a stream, such as gRPC's, that only the answer ends.
	if r.ProtoMajor == 2 && r.ContentLength > 0 {
		r.Body = newUpload(w, r.Body)
		defer relay.Hangup(r.Body)
	}
	target, err := locate(r, c)
	if err != nil {
		s.recorder.refuse(audit.Event{Kind: audit.Request, Host: r.Host, Method: r.Method}, malformed(err)).write(w)
		return
	}
	if c.refuse != nil {
		w.Header().Set("Connection", "close")
		c.refuse(audit.Event{Kind: audit.Request, Host: target.Host, Port: target.Port, Method: r.Method}).write(w)
		return
	}
	s.gateway.serveRequest(w, r, s.hosts.unalias(r, target))
}

// locate finds the one server that r is for, and makes r's URL absolute.
func locate(r *http.Request, c *client) (network.Target, error) {
	if r.Method == http.MethodConnect || r.URL.Opaque != "" || r.URL.Path != "" && r.URL.Path[0] != '/' {
		return network.Target{}, errors.New("the request has no path")
	}
	scheme, port := "http", uint16(80)
	switch {
	case c.target.Host != "" || c.port != 0:
		port = max(c.target.Port, c.port)
		if r.TLS != nil {
			scheme = "https"
		}
	case r.URL.Scheme == "https":
		scheme, port = "https", 443
	case r.URL.Scheme != "http":
		return network.Target{}, errors.New("this is a proxy, so it needs a whole http or https URL")
	}
	target, err := network.ParseTarget(r.Host, port)
	if err != nil {
		return target, err
	}
	if c.target.Host != "" && target != c.target {
		return target, fmt.Errorf("the Host header names %s, but the connection is to %s", target, c.target)
	}
	r.URL.Scheme, r.URL.Host, r.URL.User = scheme, authority(target, scheme), nil
	r.Host = r.URL.Host
	keepEscapes(r.URL)
	return target, nil
}

func authority(target network.Target, scheme string) string {
	if scheme == "https" {
		return strings.TrimSuffix(target.String(), ":443")
	}
	return strings.TrimSuffix(target.String(), ":80")
}

// keepEscapes stops net/url from decoding %2f, as it does if a path also holds
// a character that should have been escaped.
func keepEscapes(u *url.URL) {
	if u.RawPath == "" || u.EscapedPath() == u.RawPath {
		return
	}
	segments := strings.Split(u.RawPath, "/")
	for i, segment := range segments {
		if plain, err := url.PathUnescape(segment); err == nil {
			segments[i] = url.PathEscape(plain)
		}
	}
	u.RawPath = strings.Join(segments, "/")
}

func (s *session) serveConnect(w http.ResponseWriter, r *http.Request, c *client) {
	_, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered()) // What is buffered is there.
	c.putBack(early)
	answer := func(refused *refusal) error {
		if refused != nil {
			return refused.writeRaw(c)
		}
		_, err := io.WriteString(c, "HTTP/1.1 200 Connection established\r\n\r\n")
		return err
	}
	s.tunnelTo(c, r.RequestURI, answer)
}

// uploadGrace is how long an answered request may go on sending its body.
const uploadGrace = 2 * time.Second

// upload is an HTTP/2 request body that is read to its end before it is closed.
// Otherwise the stream is reset, and curl then fails although it has the whole answer.
type upload struct {
	body    io.ReadCloser
	control *http.ResponseController
	close   func() error

	mu     sync.Mutex
	closed bool
}

// newUpload returns a body that the handler must close before it returns.
func newUpload(w http.ResponseWriter, body io.ReadCloser) *upload {
	u := &upload{body: body, control: http.NewResponseController(w)}
	u.close = sync.OnceValue(u.finish)
	return u
}

func (u *upload) Read(p []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.closed {
		return 0, http.ErrBodyReadAfterClose
	}
	return u.body.Read(p)
}

func (u *upload) Close() error { return u.close() }

func (u *upload) finish() error {
	// The deadline also ends a Read that holds the lock.
	err := u.control.SetReadDeadline(time.Now().Add(uploadGrace))
	u.mu.Lock()
	defer u.mu.Unlock()
	u.closed = true
	if err == nil {
		// A client that is too slow, or gone, gets the reset after all.
		_, _ = io.Copy(io.Discard, u.body)
	}
	return errors.Join(err, u.body.Close())
}
