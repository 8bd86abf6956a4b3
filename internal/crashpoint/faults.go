//go:build faults

// Package crashpoint obeys, in this build, the variable CRASHPOINT. It is not an API.
package crashpoint

import (
	"fmt"
	"os"
	"syscall"
)

// At marks the moment after the step name. CRASHPOINT=trace prints each name,
// and kill:NAME, interrupt:NAME and fail:NAME strike at one.
func At(name string) error {
	switch os.Getenv("CRASHPOINT") {
	case "trace":
		fmt.Fprintln(os.Stderr, "crashpoint", name)
	case "kill:" + name:
		if err := syscall.Kill(os.Getpid(), syscall.SIGKILL); err != nil {
			return err
		}
		select {}
	case "interrupt:" + name:
		return syscall.Kill(os.Getpid(), syscall.SIGINT)
	case "fail:" + name:
		return fmt.Errorf("injected failure at %s", name)
	}
	return nil
}
