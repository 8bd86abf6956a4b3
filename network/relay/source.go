package relay

import (
	"embed"
	"io/fs"
)

//go:embed accept.go batch.go conn.go evict_linux.go listen.go mux.go relay.go wire.go
var source embed.FS

// Source returns the files of this package that make the Linux relay.
func Source() fs.FS { return source }
