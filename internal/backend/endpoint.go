package backend

import "strings"

// Endpoint is how to reach a back end. It is stored, so that later commands find
// the same one whatever their environment.
type Endpoint struct {
	Host string `json:"host"`
	// TLSDir holds ca.pem, cert.pem and key.pem, as far as they are needed.
	TLSDir     string `json:"tls_dir,omitempty"`
	SkipVerify bool   `json:"skip_verify,omitempty"`
	// Cluster is zero for an engine.
	Cluster Cluster `json:"cluster,omitzero"`
}

// Remote reports whether it is reached over a network, so that the link may drop while its containers run on.
func (e Endpoint) Remote() bool {
	return e.OverSSH() || e.OnCluster() || strings.HasPrefix(e.Host, "tcp://")
}

// OverSSH reports whether it is reached by a login to another machine.
func (e Endpoint) OverSSH() bool { return strings.HasPrefix(e.Host, "ssh://") }
