package safefs

import "embed"

// Source holds this package's files, from which the guest can be compiled.
//
//go:embed *.go
var Source embed.FS
