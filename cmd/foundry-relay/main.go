// Command foundry-relay is the part of foundry that runs in a sandbox: the guest and the relay.
package main

import (
	"fmt"
	"os"

	"foundry/internal/guest"
)

func main() {
	if code, named := guest.RunNamed(os.Args); named {
		os.Exit(code)
	}
	if err := guest.Main(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "foundry-relay:", err)
		os.Exit(1)
	}
}
