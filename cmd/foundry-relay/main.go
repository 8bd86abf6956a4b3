// Command foundry-relay is the part of foundry that runs in a sandbox.
package main

import (
	"fmt"
	"os"

	"foundry/network/relay"
)

func main() {
	if err := relay.Main(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "foundry-relay:", err)
		os.Exit(1)
	}
}
