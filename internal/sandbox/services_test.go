package sandbox_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/backend"
	"foundry/internal/backend/backendtest"
	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/status"
)

// withServices adds two services, a volume and a set-up command.
func (w *world) withServices(request plan.Request) plan.Request {
	w.fake.Registry["db-image"] = backendtest.Image{ID: "sha256:db"}
	w.configure("volumes: [cache]\nsetup: [make deps]\n")
	w.write("extra/conf/db.conf", "setting")
	request.ComposeExtra = []string{w.write("extra/compose.yaml", `
services:
  web:
    image: db-image
    depends_on: {db: {condition: service_healthy}}
    healthcheck: {test: [CMD, "true"]}
  db:
    image: db-image
    volumes: ["data:/data", "./conf:/conf", "run:/conf/run"]
    healthcheck: {test: [CMD, "true"]}
volumes: {data: {}, run: {}}
`)}
	return request
}

func TestServicesStartInTheirOrderAndKeepTheirData(t *testing.T) {
	w := newWorld(t)
	w.env["FOUNDRY_ROOT"] = "read-only" // a repair keeps the container of a writable one
	box := w.create(w.withServices(request("box")))
	w.wantSaid("Starting the service db\nStarting the service web\nran sh -ec make deps")
	copies, err := filepath.Glob(box.Path("services", "db-*"))
	if len(copies) != 1 {
		t.Fatalf("the copies are %q: %v", copies, err)
	}
	wantFile(t, filepath.Join(copies[0], "db.conf"), "setting")
	for _, mountPoint := range []string{filepath.Join(copies[0], "run"), filepath.Join(box.Checkout().Dir(), "cache")} {
		_, err := os.ReadDir(mountPoint)
		check(t, err)
	}

	check(t, sandbox.Stop(t.Context(), box, 0))
	for _, container := range w.resources(box.Owner(), backend.KindContainer) {
		if container.Status.Running {
			t.Errorf("%s runs after a stop", container.Name)
		}
	}
	w.remove(box, backend.KindNetwork)
	w.setStrike(func(call string) error {
		if call != "backend Apply" {
			return nil
		}
		// The repair has cleared the way, and has yet to make anything anew.
		w.setStrike(nil)
		left := w.resources(box.Owner())
		return fault.OnlyIf(len(left) != 3, fmt.Errorf("got %v, want just the three volumes", left))
	})
	w.wantWhole("box")
	if result := sandbox.Destroy(t.Context(), box, sandbox.DestroyOptions{}); !result.VolumesDropped {
		t.Errorf("got %+v", result)
	}
	w.wantGone("box")
}

func TestAServiceThatIsDownDegradesTheSandbox(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.withServices(request("box")))
	db := box.ServiceContainer("db")
	for problem, down := range map[string]backend.Status{
		"ended with exit code 3": {Exists: true, Ended: true, ExitCode: 3},
		"is paused":              {Exists: true, Running: true, Paused: true},
	} {
		w.fake.SetStatus(db, down)
		details, err := status.ReadDetails(t.Context(), box)
		if contains(t, details.Problems, "its service db "+problem); details.Status != record.Degraded {
			t.Errorf("got %s: %v", details.Status, err)
		}
		w.wantWhole("box")
		if now, err := w.fake.Inspect(t.Context(), db); !now.Running || now.Paused {
			t.Errorf("after a start it is %+v: %v", now, err)
		}
	}

	w.fake.SetStatus(db, backend.Status{Exists: true, Running: true, Checked: true, Unhealthy: true, CheckOutput: "no"})
	err := sandbox.Start(t.Context(), box)
	if contains(t, err, "db fails its health check: no"); !errors.Is(err, sandbox.ErrDegraded) {
		t.Errorf("a sandbox that runs gave %v", err)
	}
}

func TestMountPointsAreMadeAsTheUser(t *testing.T) {
	w := newWorld(t)
	asked, file := request("box"), w.write("shared/file", "")
	asked.Mounts = []string{file + ":/workspace/deep/file", filepath.Dir(w.write("folder/x", "")) + ":/home/dev/shared"}
	box := w.create(asked)
	point := filepath.Join(box.Checkout().Dir(), "deep", "file")
	wantFile(t, point, "")
	_, err := os.ReadDir(filepath.Join(box.HomeDir(), "shared"))
	check(t, err)

	check(t, sandbox.Stop(t.Context(), box, 0))
	check(t, errors.Join(os.Remove(point), os.Symlink(file, point)))
	contains(t, sandbox.Start(t.Context(), box), "deep/file is not a plain file")
	w.wantStatus(box, record.Stopped)
}

func TestWhatCannotBeSetUpLeavesNothing(t *testing.T) {
	w := newWorld(t)
	for want, change := range map[string]func(*plan.Request){
		"has no folder": func(r *plan.Request) {
			r.Workdir, r.Copies = "missing", []string{w.write("file", "") + ":/workspace/file"}
		},
		"4000": func(r *plan.Request) { r.Ports = []string{"4000:80", "4000:81"} },
	} {
		asked := request("box")
		change(&asked)
		if _, err := sandbox.Create(t.Context(), w.host, asked); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %q", err, want)
		}
		w.wantGone("box")
	}
}

func TestAVolumeThatGitDoesNotIgnoreIsNamed(t *testing.T) {
	w := newWorld(t)
	w.create(request("warm")) // the image's own check also needs a command to succeed
	w.configure("volumes: [src]")
	w.with(func() { w.gitCode = 1 })
	w.create(request("box"))
	w.wantSaid("git doesn't ignore the volume src")
}
