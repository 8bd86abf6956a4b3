package plan

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"time"

	"foundry/internal/safefs"
	"foundry/network/gateway"
)

// webClient makes requests as the temporary container would, whose image may have no program that can.
func (g *helperGateway) webClient() (*http.Client, error) {
	bundle, err := safefs.ReadFile(g.bundle, 64<<20)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	return &http.Client{Transport: &http.Transport{
		Proxy:           http.ProxyURL(&url.URL{Scheme: "http", Host: gateway.ProxyAddress}),
		DialContext:     func(context.Context, string, string) (net.Conn, error) { return g.DialProxy() },
		TLSClientConfig: &tls.Config{RootCAs: roots}, ResponseHeaderTimeout: 2 * time.Minute,
	}}, nil
}
