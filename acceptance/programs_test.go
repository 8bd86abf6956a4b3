//go:build acceptance

package acceptance

// offline returns a view of w that reaches no registry: its proxy is a port on loopback at which nothing listens.
func (w *world) offline() *world { return w.with("HTTPS_PROXY", "http://127.0.0.1:1") }
