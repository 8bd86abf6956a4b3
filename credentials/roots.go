package credentials

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
)

// Bundle returns what a sandbox should trust: this CA, the host's public roots
// and those in SSL_CERT_FILE. Keys in those files are left out.
func (ca *CA) Bundle(getenv func(string) string) ([]byte, error) {
	roots, err := extraRoots(getenv)
	if err != nil {
		return nil, err
	}
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if system, err := os.ReadFile(filepath.Clean(path)); err == nil {
			roots = append(append(roots, '\n'), system...)
			break
		}
	}
	bundle, seen := ca.CertPEM(), map[string]bool{}
	for block, rest := pem.Decode(roots); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" && !seen[string(block.Bytes)] {
			seen[string(block.Bytes)] = true
			bundle = append(bundle, encodeCert(block.Bytes)...)
		}
	}
	return bundle, nil
}

// HostRoots returns what the gateway trusts: the host's store and SSL_CERT_FILE,
// which Go alone would ignore on macOS.
func HostRoots(getenv func(string) string) (*x509.CertPool, error) {
	extra, err := extraRoots(getenv)
	if err != nil {
		return nil, err
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	pool.AppendCertsFromPEM(extra)
	return pool, nil
}

func extraRoots(getenv func(string) string) ([]byte, error) {
	path := getenv("SSL_CERT_FILE")
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		return nil, fmt.Errorf("read SSL_CERT_FILE: %w", err)
	}
	return data, nil
}
