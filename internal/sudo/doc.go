// Package sudo is a sudo that only pretends. Its command keeps the sandbox's user id and has no capabilities, but is
// told otherwise: a tracer changes what some system calls answer, about the ids of processes and the owners of files.
//
// It is no part of a sandbox's defences, and may do nothing that the agent couldn't do itself. The guest is compiled
// with it, so it may import only the standard library, x/sys and internal/proctree. It is not an API.
package sudo

import "embed"

// Source holds this package's files, from which the guest can be compiled.
//
//go:embed *.go
var Source embed.FS

// The names that it goes by.
const (
	Name = "sudo"
	// ServiceName is short for `sudo service`, since a service's script has to become that service's user.
	ServiceName = "service"
)

// The flags for foundry's own use, which packages follow.
const (
	// ListFlag has it print those that are missing.
	ListFlag = "--list-missing"
	// InstallFlag has it try to install those first.
	InstallFlag = "--install-missing"
)

// NoteFile lists the packages that it has installed, one on each line. It lies in the home, and is a stored format.
const NoteFile = ".local/state/foundry/packages"

// home is the sandbox's, whatever a command's HOME says.
const home = "/home/dev"
