package credentials

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Bundle returns what a sandbox should trust: this CA, the host's public roots
// and those that the user has added. Keys in those files are left out.
func (ca *CA) Bundle(getenv func(string) string) ([]byte, error) {
	roots, err := extraRoots(getenv)
	if err != nil {
		return nil, err
	}
	added, err := keychainRoots()
	if err != nil {
		return nil, err
	}
	roots = append(roots, added...)
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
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

// HostRoots returns what the gateway trusts: the host's store, SSL_CERT_FILE,
// which Go alone would ignore on macOS, and NODE_EXTRA_CA_CERTS.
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

// RootVariables name the host's files of further CAs.
func RootVariables() []string { return []string{"SSL_CERT_FILE", nodeRoots} }

const nodeRoots = "NODE_EXTRA_CA_CERTS"

func extraRoots(getenv func(string) string) (roots []byte, err error) {
	for _, variable := range RootVariables() {
		if getenv(variable) == "" {
			continue
		}
		data, err := os.ReadFile(filepath.Clean(getenv(variable)))
		// Node goes on without its file, so a shell may have had a stale path for years.
		if variable == nodeRoots && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", variable, err)
		}
		roots = append(append(roots, data...), '\n')
	}
	return roots, nil
}
