package guestbin

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"foundry/internal/fault"
	"foundry/network/relay"
)

func TestTheRelayIsCompiledOfflineOnceAndAPackagedOneIsPreferred(t *testing.T) {
	t.Setenv("GOPROXY", "off")
	root, cache := t.TempDir(), filepath.Join(t.TempDir(), "relay")
	builds := 0
	find := func() string {
		self := filepath.Join(root, "bin", "foundry")
		path, err := locate(t.Context(), self, runtime.GOARCH, cache, func() { builds++ })
		if err != nil {
			t.Fatal(err)
		}
		if info, err := os.Stat(path); err != nil || info.Mode() != 0o755 || filepath.Dir(path) != cache {
			t.Fatalf("%s: %v, %v", path, info, err)
		}
		// With nothing on its stdin, the relay ends at once.
		if output, err := exec.Command(path, relay.Argument).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return path
	}
	built := find()
	if find() != built || builds != 1 {
		t.Errorf("built %d times", builds)
	}
	packaged := filepath.Join(root, "lib", "foundry", "foundry-relay-linux-"+runtime.GOARCH)
	if err := os.MkdirAll(filepath.Dir(packaged), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(built, packaged); err != nil {
		t.Fatal(err)
	}
	if find() == built || builds != 1 {
		t.Error("the packaged relay was not used")
	}
}

func TestOnlyAPackagedRelayOfTheSameReleaseIsPreferredToTheBinary(t *testing.T) {
	dir := t.TempDir()
	self, packaged := filepath.Join(dir, "foundry"), filepath.Join(dir, "foundry-relay-linux-"+runtime.GOARCH)
	// Go takes a program's version from the git tag.
	release := func(tag, output string) {
		cmd := exec.Command("sh", "-ec", `git init -q; echo 'module tiny' >go.mod; echo 'go 1.24' >>go.mod
			echo 'package main; func main() { println("'"$1"'") }' >main.go
			git add .; git -c user.name=T -c user.email=t@t.test commit -qm one
			git tag "$0"; go build -buildvcs=true -o "$1"`, tag, output)
		cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "CGO_ENABLED=0", "GIT_CONFIG_GLOBAL="+os.DevNull)
		if said, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, said)
		}
	}
	release("v1.1.0", self)
	if hasGuest(self) {
		t.Error("a program without the guest would be taken as a last resort")
	}
	for tag, want := range map[string]string{"v1.0.0": self, "v1.1.0": packaged} {
		release(tag, packaged)
		path, err := locate(t.Context(), self, runtime.GOARCH, t.TempDir(), nil)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := exec.Command(path).CombinedOutput(); err != nil || string(got) != want+"\n" {
			t.Errorf("with a relay of %s, got %q, %v; want %s", tag, got, err, want)
		}
	}
}

func TestAnUnknownArchitectureIsNamed(t *testing.T) {
	_, err := Locate(t.Context(), "s390x", t.TempDir(), nil)
	if fault.CodeOf(err) != fault.Gateway || !strings.Contains(err.Error(), "s390x") {
		t.Errorf("got %v", err)
	}
}

func TestTheGuestIsCompiledWithTheProjectsOwnModules(t *testing.T) {
	sums, sumErr := os.ReadFile("../../../go.sum")
	module, modErr := os.ReadFile("../../../go.mod")
	if sumErr != nil || modErr != nil {
		t.Fatal(sumErr, modErr)
	}
	for line := range strings.Lines(goMod + goSum) {
		if !strings.Contains(string(module)+string(sums), line) {
			t.Errorf("the project's go.mod and go.sum lack %q", line)
		}
	}
}
