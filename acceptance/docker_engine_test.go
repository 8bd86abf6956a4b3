//go:build acceptance

package acceptance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

func TestCtrlCEndsCommandsOnAFrozenEngine(t *testing.T) {
	w := newWorld(t)
	var frozenAt atomic.Pointer[string]
	var frozen atomic.Bool
	w.interceptDocker(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if step := frozenAt.Load(); step != nil && strings.HasSuffix(r.URL.Path, *step) {
			frozen.Store(true)
		}
		if !frozen.Load() {
			next.ServeHTTP(rw, r)
			return
		}
		poll(2*waitLimit, func() bool { return !frozen.Load() })
	})
	interrupt := func(step string, args ...string) result {
		frozenAt.Store(&step)
		p := w.start(w.command(w.bin, args...))
		w.eventually("the engine to freeze", frozen.Load)
		p.signal(syscall.SIGINT)
		// destroy has nothing to undo yet. The others get a second signal, of another kind so that it counts.
		if args[0] != "destroy" {
			p.signal(syscall.SIGTERM)
		}
		r := p.wait()
		frozenAt.Store(nil)
		frozen.Store(false)
		w.equal(args[0]+"'s exit code", fmt.Sprint(r.code), "130")
		return r
	}
	repo := w.repo("app")
	for _, step := range []string{"/networks/create", "/start", "/exec"} {
		interrupt(step, "new", repo, "--name", "box")
		w.equal("the sandboxes", fmt.Sprint(len(w.list())), "0")
		w.wantNothingLeft()
	}
	w.create(repo, "--name", "box")
	w.foundry("stop", "box")
	interrupt("/attach", "diff", "box")
	w.equal("what destroy says", strings.TrimSpace(interrupt("/info", "destroy", "box").stderr), "foundry: interrupted")
}

func TestAnEngineIsNeverQuietlyWeaker(t *testing.T) {
	w := newWorld(t)
	var change atomic.Pointer[[2]string]
	changed := regexp.MustCompile(`/(info|create|containers/\w+/json)$`)
	w.interceptDocker(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		pair := change.Load()
		if pair == nil || !changed.MatchString(r.URL.Path) {
			next.ServeHTTP(rw, r)
			return
		}
		reply := httptest.NewRecorder()
		next.ServeHTTP(reply, r)
		rw.WriteHeader(reply.Code)
		fmt.Fprint(rw, strings.ReplaceAll(reply.Body.String(), pair[0], pair[1]))
	})
	repo := w.repo("app")
	for _, c := range []struct {
		old, changed, want string
		code               int
	}{
		{`name=seccomp`, `name=other`, "without a seccomp filter", 1},
		{`"CpuCfsQuota":true`, `"CpuCfsQuota":false`, "can't limit CPU", 1},
		{`"SwapLimit":true`, `"SwapLimit":false`, "`foundry config add engine.accept swap`", 1},
		{`"PidsLimit":8192`, `"PidsLimit":0`, "set resources.pids 0", 1},
		{`"SecurityOptions":[`, `"SecurityOptions":["name=userns",`, "userns-remap doesn't apply", 0},
		{`"Warnings":[]`, `"Warnings":["Limitation discarded."]`, "the engine warns: Limitation discarded.", 1},
	} {
		change.Store(&[2]string{c.old, c.changed})
		r := w.try("new", repo, "--cpus", "1")
		w.contains("what new says", r.stderr, c.want)
		w.equal("the exit code after "+c.changed, fmt.Sprint(r.code), fmt.Sprint(c.code))
	}
	accepted := w.with("FOUNDRY_ENGINE_ACCEPT", "warnings").try("new", repo)
	w.contains("an accepted warning", accepted.stderr, "Docker says: Limitation discarded.", "is ready")
	change.Store(&[2]string{`"DockerRootDir":"`, `"DockerRootDir":"/var/snap/docker`})
	w.contains("what doctor says", w.try("doctor").stdout, "no-new-privileges")
	change.Store(nil)
	log := w.must("docker", "inspect", "--format", "{{json .HostConfig.LogConfig}}", w.list()[0].Container)
	w.contains("the log", log, "json-file", `"max-size":"10m"`)
}

func TestTwoHomesAtOnePathLeaveEachOtherAlone(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	first := w.create(repo, "--name", "box")
	w.foundry("stop", "box")
	check(t, os.Rename(string(w.home), w.path("first")))

	w.warm().configure("setup: [exit 1]")
	w.contains("a namesake that fails", w.mustFail("new", repo, "--name", "box"), "setup_failed")
	w.configure("")
	w.foundry("prune", "--yes")
	w.foundry("destroy-all", "--yes")
	check(t, os.RemoveAll(string(w.home)))
	check(t, os.Rename(w.path("first"), string(w.home)))
	w.equal("the first one's container", w.engine().state(first.Container), "exited")
}

// Docker never answers about a container again once it has frozen an exec that was starting.
func TestAPauseNeverFreezesAStartingExec(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"))
	w.foundry("checkpoint", box.Name, "early")
	const loop = `while [ ! -e done ]; do "$0" exec "$1" -- true || exit; echo ran; done`
	busy := w.start(w.command("sh", "-c", loop, w.bin, box.Name))
	for round := range 8 {
		w.eventually("a command", func() bool { return strings.Count(busy.stdout.String(), "ran") > round })
		w.foundry("rewind", box.Name, "early")
	}
	w.write("done", "")
	if r := busy.wait(); r.code != 0 {
		t.Error(r)
	}
}
