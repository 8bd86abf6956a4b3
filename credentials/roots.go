package credentials

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"foundry/internal/hostprogram"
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

const keychainTimeout = 20 * time.Second

// keychainRoots returns the CAs that were added to macOS's keychains and are trusted there, such as a company's.
func keychainRoots() ([]byte, error) {
	if runtime.GOOS != "darwin" {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), keychainTimeout)
	defer cancel()
	listed, err := hostprogram.Command(ctx, os.Environ(), "/usr/bin/security", "find-certificate", "-a", "-p").Output()
	if err != nil {
		return nil, fmt.Errorf("list the keychain's certificates: %w", err)
	}
	return trustedCAs(listed, nil), nil
}

// trustedCAs keeps the CAs that roots vouches for, since a keychain also holds certificates that nobody trusts.
// With nil roots the system judges, by its own trust settings.
func trustedCAs(certificates []byte, roots *x509.CertPool) (kept []byte) {
	for block, rest := pem.Decode(certificates); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil || !certificate.IsCA {
			continue
		}
		if _, err := certificate.Verify(x509.VerifyOptions{Roots: roots}); err == nil {
			kept = append(kept, encodeCert(block.Bytes)...)
		}
	}
	return kept
}
