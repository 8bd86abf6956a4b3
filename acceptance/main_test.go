//go:build acceptance

// Package acceptance drives the built foundry binary against a real Docker
// engine. Run it with `make test`. It is not an API.
//
// A test asks the engine through world.engine, so that it can run on another back end. Tests that are about Docker
// itself are in docker_*_test.go. The folder golden holds the flags, the JSON and the compose file that users rely on.
package acceptance

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

// testImage has the name that it has in the registry, for a cluster.
var testImage = "foundry-test:latest"

// A variant is a way to build the binary.
type variant struct {
	tags string
	// cgo builds it as a plain `go install` does, with no relay beside it.
	cgo bool
}

// builds holds the variants that this run has built, a folder each.
var builds struct {
	dir  string
	once sync.Map // variant to func() (string, error)
}

func TestMain(m *testing.M) {
	if err := runSuite(m); err != nil {
		fmt.Fprintln(os.Stderr, "acceptance:", err)
		os.Exit(1)
	}
}

func runSuite(m *testing.M) (err error) {
	if flag.Parse(); *onCluster {
		testImage = clusterRegistry + "/library/" + testImage
	}
	if err := checkEngine(); err != nil {
		const hint = "run `make test`, or `scripts/with-engine go test -tags acceptance ./acceptance`"
		return fmt.Errorf("%w\nhint: %s", err, hint)
	}
	// The benchmarks measure the machine as it is.
	if flag.Lookup("test.bench").Value.String() == "" {
		if err := dropOwnToolsFromPath(); err != nil {
			return err
		}
	}
	if builds.dir, err = os.MkdirTemp("", "foundry-bin-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(builds.dir)) }()
	// Some tests run the binary as another user.
	if err := os.Chmod(builds.dir, 0o755); err != nil {
		return err
	}
	if _, err := build(variant{}); err != nil {
		return err
	}
	if m.Run(); *noEngine {
		return nil
	}
	return removeOpenedImages()
}

// dropOwnToolsFromPath leaves out the folders in the caller's home that have nothing that the tests need. A first `new`
// asks every package tool on the PATH for its registries, and a version manager's shim takes a second to answer.
func dropOwnToolsFromPath() error {
	home, err := os.UserHomeDir()
	if err != nil {
		return err
	}
	needed := []string{filepath.Join(os.Getenv("FOUNDRY_TEST_TOOLS"), "bin")}
	for _, program := range []string{"go", "git", "node", "docker", "make"} {
		if path, err := exec.LookPath(program); err == nil {
			needed = append(needed, filepath.Dir(path))
		}
	}
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return strings.HasPrefix(dir, home+"/") && !slices.Contains(needed, filepath.Clean(dir))
	})
	return os.Setenv("PATH", strings.Join(dirs, ":"))
}

// checkEngine also refuses a network with a way out, so that a test of
// isolation can't send anything off the machine even when it fails.
func checkEngine() error {
	if *noEngine {
		return nil
	}
	if err := findTestImage(); err != nil {
		return err
	}
	routes, err := os.ReadFile("/proc/net/route")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(routes)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[1] == "00000000" {
			return errors.New("these tests run only in the test engine's network namespace")
		}
	}
	return nil
}

// build returns the path of a variant of the binary, and builds it only once.
func build(v variant) (string, error) {
	once, _ := builds.once.LoadOrStore(v, sync.OnceValues(func() (string, error) {
		dir := filepath.Join(builds.dir, fmt.Sprintf("tags-%s-cgo-%t", v.tags, v.cgo))
		cmd := exec.Command("go", "install", "-tags", v.tags, "./cmd/foundry")
		cmd.Dir = ".."
		cmd.Env = append(os.Environ(), "GOBIN="+dir, "CGO_ENABLED=0")
		if v.cgo {
			cmd.Env = append(cmd.Env, "CGO_ENABLED=1")
		} else {
			cmd.Args = append(cmd.Args, "./cmd/foundry-relay")
		}
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("build foundry: %w\n%s", err, out)
		}
		var err error
		if relay := filepath.Join(dir, "foundry-relay"); !v.cgo {
			err = os.Rename(relay, relay+"-linux-"+runtime.GOARCH)
		}
		return filepath.Join(dir, "foundry"), err
	}))
	return once.(func() (string, error))()
}
