//go:build faults

// Package crashpoint obeys, in this build, the variable CRASHPOINT. No release may have this build tag.
package crashpoint

import (
	"fmt"
	"io"
	"os"
	"syscall"
	"time"
)

// At marks the moment after the step name. CRASHPOINT=trace prints each name,
// and kill:NAME, interrupt:NAME and fail:NAME strike at one. hold:NAME prints
// its name, and waits there until stdin is closed.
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
		// A terminal's Ctrl-C reaches the whole process group. It takes a moment to cancel the context.
		err := syscall.Kill(0, syscall.SIGINT)
		time.Sleep(50 * time.Millisecond)
		return err
	case "hold:" + name:
		fmt.Fprintln(os.Stderr, "crashpoint", name)
		_, err := io.Copy(io.Discard, os.Stdin)
		return err
	case "fail:" + name:
		return fmt.Errorf("injected failure at %s", name)
	}
	return nil
}
