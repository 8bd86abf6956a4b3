//go:build acceptance

package acceptance

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// A certAuthority is the CA that a world's host trusts, through SSL_CERT_FILE.
type certAuthority struct {
	tls.Certificate
	pem string
}

func newCertAuthority(t testing.TB) *certAuthority {
	cert := newCertificate(t, nil, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "test CA"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	})
	return &certAuthority{cert, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Leaf.Raw}))}
}

// newCertificate gives template a key, and signs it by ca or else by itself.
func newCertificate(t testing.TB, ca *certAuthority, template *x509.Certificate) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if ca != nil {
		signer = ca.Certificate
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	check(t, err)
	leaf, err := x509.ParseCertificate(der)
	check(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

// A server records the requests that reach it.
type server struct {
	*httptest.Server
	mu   sync.Mutex
	seen []*http.Request
}

// requests returns what has arrived so far, without the bodies.
func (s *server) requests() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

// addr is the value for network.connect_to.
func (s *server) addr() string { return s.Listener.Addr().String() }

func (s *server) port() int { return s.Listener.Addr().(*net.TCPAddr).Port }

// newServer prepares a server on loopback, and leaves it to be started.
func (w *world) newServer(handler http.Handler) *server {
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.seen = append(s.seen, r.Clone(r.Context()))
		s.mu.Unlock()
		handler.ServeHTTP(rw, r)
	}))
	w.atEnd(s.Close)
	return s
}

// serve starts a plain HTTP server on loopback.
func (w *world) serve(handler http.Handler) *server {
	s := w.newServer(handler)
	s.Start()
	return s
}

// serveTLS starts a server on loopback whose certificate also covers hosts.
func (w *world) serveTLS(handler http.Handler, hosts ...string) *server {
	s := w.newServer(handler)
	s.EnableHTTP2 = true
	s.TLS = &tls.Config{
		NextProtos: []string{"h2", "http/1.1"},
		Certificates: []tls.Certificate{newCertificate(w.t, w.ca, &x509.Certificate{
			Subject:     pkix.Name{CommonName: "test server"},
			DNSNames:    append([]string{"localhost"}, hosts...),
			IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		})},
	}
	s.StartTLS()
	return s
}

// reply answers every request with text.
func reply(text string) http.Handler {
	return http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, text) })
}

// serveHosts starts one TLS server for hosts, and has the gateway dial it for them.
// extra is the rest of the user's config.
func (w *world) serveHosts(handler http.Handler, extra string, hosts ...string) *server {
	s := w.serveTLS(handler, hosts...)
	config := "network:\n  connect_to:\n"
	for _, host := range hosts {
		config += fmt.Sprintf("    %s: %q\n", host, s.addr())
	}
	w.configure("%s%s", config, extra)
	return s
}

// last returns the latest request.
func (s *server) last(w *world) *http.Request {
	w.t.Helper()
	seen := s.requests()
	if len(seen) == 0 {
		w.t.Fatal("the server saw no request")
	}
	return seen[len(seen)-1]
}
