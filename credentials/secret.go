// Package credentials keeps real secrets on the host: where each comes from,
// the placeholder that stands for it in a sandbox, the swap between the two,
// the certificate authority that lets the gateway make it, and the one detector
// of secrets. It stores no real value, and decides on no request's host.
package credentials

import "fmt"

const redacted = "[redacted]"

// Secret is a real credential. It prints and marshals as "[redacted]".
type Secret struct {
	// A pointer, because fmt prints unexported fields without asking their type.
	value *string
}

// NewSecret wraps a real value.
func NewSecret(value string) Secret { return Secret{&value} }

// Reveal returns the real value.
func (s Secret) Reveal() string {
	if s.value == nil {
		return ""
	}
	return *s.value
}

func (Secret) String() string { return redacted }

// Format redacts under every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, redacted) }

// MarshalText redacts in JSON, YAML and logs.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }
