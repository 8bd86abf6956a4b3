package config

// Root says whether a sandbox may change the files of its image.
type Root string

// The kinds of root.
const (
	WritableRoot Root = "writable"
	ReadOnlyRoot Root = "read-only"
)
