package relay

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
)

// Fingerprint names a public key.
type Fingerprint string

// FingerprintOf returns that of a certificate's key.
func FingerprintOf(certificate *x509.Certificate) Fingerprint {
	sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return Fingerprint(hex.EncodeToString(sum[:]))
}

// NewKey makes a key for Pinned, in a certificate that says nothing else.
func NewKey() (key tls.Certificate, err error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return key, err
	}
	signed, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	if err != nil {
		return key, err
	}
	key.Certificate, key.PrivateKey = [][]byte{signed}, private
	key.Leaf, err = x509.ParseCertificate(signed)
	return key, err
}

// Pinned returns the TLS settings of a client or a server that has the key own, and talks only to the holder of peer.
func Pinned(own tls.Certificate, peer Fingerprint) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{own}, SessionTicketsDisabled: true,
		// No authority and no name is checked, since the key alone counts.
		InsecureSkipVerify: true, ClientAuth: tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || FingerprintOf(state.PeerCertificates[0]) != peer {
				return errors.New("the other end doesn't have the pinned key")
			}
			return nil
		},
	}
}
