package credentials

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"foundry/state"
)

const (
	caFile    = "ca.pem"
	day       = 24 * time.Hour
	caLife    = 3650 * day
	leafLife  = 90 * day
	maxLeaves = 1024
)

// CA is one sandbox's certificate authority. Only that sandbox trusts it.
type CA struct {
	text Secret
	pair tls.Certificate

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

// EnsureCA loads the CA in dir, a sandbox's host-only folder, or makes it there.
func EnsureCA(dir string) (*CA, error) {
	ca, err := LoadCA(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return ca, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "foundry sandbox " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-day), NotAfter: time.Now().Add(caLife),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	data := slices.Concat(encodeCert(cert), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	if err := state.WriteFile(filepath.Join(dir, caFile), data, 0o600); err != nil {
		return nil, err
	}
	return LoadCA(dir)
}

// LoadCA loads the CA that EnsureCA made in dir.
func LoadCA(dir string) (*CA, error) {
	path := filepath.Join(dir, caFile)
	data, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		return nil, err
	}
	ca, err := ParseCA(NewSecret(string(data)))
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return ca, nil
}

// ParseCA reads what Export returned.
func ParseCA(text Secret) (*CA, error) {
	pair, err := tls.X509KeyPair([]byte(text.Reveal()), []byte(text.Reveal()))
	if err != nil {
		return nil, err
	}
	return &CA{text: text, pair: pair, leaves: map[string]*tls.Certificate{}}, nil
}

// Export returns the certificate with its key, for a gateway on another machine.
func (ca *CA) Export() Secret { return ca.text }

// Key is the CA's own, by which such a gateway knows the host.
func (ca *CA) Key() tls.Certificate { return ca.pair }

// CertPEM returns the CA's certificate, without its key.
func (ca *CA) CertPEM() []byte { return encodeCert(ca.pair.Leaf.Raw) }

// Leaf returns a server certificate for a name or an address.
func (ca *CA) Leaf(host string) (*tls.Certificate, error) {
	ca.mu.Lock()
	defer ca.mu.Unlock()
	if leaf := ca.leaves[host]; leaf != nil && time.Until(leaf.Leaf.NotAfter) > day {
		return leaf, nil
	}
	leaf, err := ca.issue(host)
	if err != nil {
		return nil, fmt.Errorf("make a certificate for %s: %w", host, err)
	}
	if len(ca.leaves) >= maxLeaves {
		clear(ca.leaves)
	}
	ca.leaves[host] = leaf
	return leaf, nil
}

func (ca *CA) issue(host string) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: host[:min(len(host), 64)]},
		NotBefore: time.Now().Add(-day), NotAfter: time.Now().Add(leafLife),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		// Python's strict mode wants key identifiers on both certificates.
		SubjectKeyId: []byte(rand.Text()[:20]), BasicConstraintsValid: true,
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, ca.pair.Leaf, key.Public(), ca.pair.PrivateKey)
	if err != nil {
		return nil, err
	}
	parsed, err := x509.ParseCertificate(cert)
	return &tls.Certificate{Certificate: [][]byte{cert}, PrivateKey: key, Leaf: parsed}, err
}

func encodeCert(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
