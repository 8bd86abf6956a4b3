package relay

import "embed"

// Source holds this package's files, from which the guest can be compiled.
//
//go:embed accept.go batch.go conn.go evict_linux.go listen.go mux.go relay.go wire.go
var Source embed.FS
