//go:build acceptance

package acceptance

import (
	"flag"
	"runtime"
	"testing"
)

var noEngine = flag.Bool("no-engine", false, "skip the tests that need an engine or its closed network")

const isLinux = runtime.GOOS == "linux"

// needsEngine skips a test that needs the test engine, or the closed network around it, under -no-engine.
func needsEngine(t testing.TB) {
	t.Helper()
	if *noEngine {
		t.Skip("it needs the test engine")
	}
}

// onlyOnLinux skips a test of `run` on macOS.
func onlyOnLinux(t testing.TB, why string) {
	t.Helper()
	if !isLinux {
		t.Skip("only on Linux: " + why)
	}
}
