//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
)

// runAsUser hands the world to a user who has no account and may use the engine.
func (w *world) runAsUser(uid int) {
	w.t.Helper()
	socket, err := os.Stat(strings.TrimPrefix(engineAddress(), "unix://"))
	check(w.t, err)
	asRoot := []string{"env"}
	if os.Getuid() != 0 {
		asRoot = []string{"sudo", "--non-interactive"}
	}
	giveTo := func(uid int) {
		w.prefix = asRoot
		w.must("chown", "-hR", fmt.Sprint(uid), w.dir)
		w.prefix = nil
	}
	check(w.t, os.Chmod(w.dir, 0o755))
	giveTo(uid)
	w.prefix = slices.Concat(asRoot, []string{
		"setpriv", fmt.Sprint("--reuid=", uid), fmt.Sprint("--regid=", uid),
		fmt.Sprint("--groups=", socket.Sys().(*syscall.Stat_t).Gid),
	})
	w.t.Cleanup(func() {
		defer giveTo(os.Getuid())
		w.foundry("destroy-all", "--yes", "--purge")
	})
}

// asOrdinaryUser gives up root for the rest of the test.
func (w *world) asOrdinaryUser() {
	if os.Getuid() == 0 {
		w.must("chown", "-hR", "4242", w.dir)
		w.prefix = []string{"setpriv", "--reuid=4242", "--regid=4242", "--clear-groups"}
		w.t.Cleanup(func() { w.prefix = nil; w.must("chown", "-hR", "0", w.dir) })
	}
}

// asRoot runs a program that needs root.
func (w *world) asRoot(program string, args ...string) string {
	w.t.Helper()
	if os.Getuid() == 0 {
		return w.must(program, args...)
	}
	return w.must("sudo", append([]string{"--non-interactive", program}, args...)...)
}
