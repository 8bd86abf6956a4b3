// Command foundry gives each AI coding agent a disposable sandbox.
package main

import (
	"os"

	"foundry/commands"
)

// The linker sets these in a release.
var version, commit string

func main() {
	os.Exit(commands.Main(commands.Build{Version: version, Commit: commit}, os.Args[1:]))
}
