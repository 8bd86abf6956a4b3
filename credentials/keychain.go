package credentials

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"runtime"
	"time"

	"foundry/internal/hostprogram"
)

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
