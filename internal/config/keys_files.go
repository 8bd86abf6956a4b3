package config

// Files says where a sandbox's workspace, git directory and home lie.
type Files string

// The places. With neither, foundry finds out whether the engine can share folders.
const (
	SharedFiles Files = "shared"
	VolumeFiles Files = "volume"
)
