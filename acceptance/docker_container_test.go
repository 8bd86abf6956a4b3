//go:build acceptance

package acceptance

import (
	"encoding/hex"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestComposeSeesTheSandbox(t *testing.T) {
	w := newWorld(t)
	const awkward = `a: $HOME ${b} "c" #d`
	box := w.create(w.repo("app"), "--env", "AWKWARD="+awkward)
	compose := w.tool("docker-compose")

	model := decode[struct {
		Services map[string]struct{ Environment map[string]string }
	}](w, w.must(compose, "-f", box.ComposeFile, "config", "--format", "json"))
	// Compose prints a literal dollar sign doubled.
	w.equal("the variable in compose", model.Services["dev"].Environment["AWKWARD"],
		strings.ReplaceAll(awkward, "$", "$$"))
	w.equal("the variable inside", w.sh(box.Name, "printenv AWKWARD"), awkward)
	w.equal("compose ps", w.must(compose, "-f", box.ComposeFile, "ps", "--quiet"),
		w.must("docker", "inspect", "--format", "{{.Id}}", box.Container))
	w.must(compose, "-f", box.ComposeFile, "logs")
}

func TestTheContainerIsHardened(t *testing.T) {
	withBothRoots(t, testTheContainerIsHardened)
}

func testTheContainerIsHardened(w *world) {
	t := w.t
	box := w.create(w.repo("app"), "--memory", "512m", "--cpus", "1.5")
	inspect := func(format string) string { return w.must("docker", "inspect", "--format", format, box.Container) }

	w.equal("limits", inspect("{{.HostConfig.Memory}} {{.HostConfig.NanoCpus}}"), "536870912 1500000000")
	w.equal("read-only root", inspect("{{.HostConfig.ReadonlyRootfs}}"),
		fmt.Sprint(slices.Contains(w.env, "FOUNDRY_ROOT=read-only")))
	w.equal("added capabilities", inspect("{{len .HostConfig.CapAdd}} {{.HostConfig.Privileged}}"), "0 false")
	orphan := w.sh(box.Name, "sleep 0.1 >/dev/null 2>&1 & echo $!")
	w.eventually("an orphan to be reaped", func() bool {
		return w.try("exec", box.Name, "--", "test", "-e", "/proc/"+orphan).code == 1
	})
	if pids := decode[int](w, inspect("{{json .HostConfig.PidsLimit}}")); pids <= 0 {
		t.Errorf("the limit on processes is %d", pids)
	}
	w.equal("labels", inspect(`{{index .Config.Labels "dev.foundry.id"}} {{index .Config.Labels "dev.foundry.name"}}`),
		box.ID+" "+box.Name)
	w.contains("a process inside", w.sh(box.Name, "cat /proc/self/status"), "CapEff:\t0000000000000000",
		"CapBnd:\t0000000000000000", "NoNewPrivs:\t1")
	network := w.must("docker", "network", "inspect", "--format", "{{.Internal}} {{(index .IPAM.Config 0).Subnet}}",
		w.engine().owned("network")[0].id)
	w.equal("the network", network, "true "+box.Subnet)
	w.equal("programs in writable folders",
		w.sh(box.Name, `for d in /tmp "$HOME" .; do cp /bin/echo "$d/say"; "$d/say" -n x; done`), "xxx")
}

func TestTheEngineIsFoundByContext(t *testing.T) {
	w := newWorld(t)
	w.must("docker", "context", "create", "private", "--docker", "host="+engineAddress())
	w.setenv("DOCKER_HOST", "")
	w.must("docker", "context", "use", "private")

	box := w.create(w.repo("app"))

	w.equal("a command", w.sh(box.Name, "cat README.md"), "hello")
}

func TestOpenHandsTheSandboxToAnEditor(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"), "--wd", "src")
	for _, name := range []string{"code", "cursor", "zed"} {
		check(t, os.Chmod(w.write("editors/"+name, "#!/bin/sh\necho \"${0##*/} $*\" >"+w.path("opened")+"\n"), 0o755))
	}
	r := w.with("PATH", w.path("nothing")).try("open", box.Name)
	if r.code != 1 || !strings.Contains(r.stderr, "foundry path") {
		t.Errorf("with no editor: %s", r)
	}
	w.setenv("PATH", w.path("editors")+":/usr/bin:/bin")
	open := func(flags ...string) (call, said string) {
		r := w.try(append([]string{"open", box.Name}, flags...)...)
		if r.code != 0 {
			t.Fatal(r)
		}
		return w.must("cat", w.path("opened")), r.stderr
	}

	w.foundry("stop", box.Name)
	call, said := open()
	w.contains("the warning", said, "ssh agent")
	uri := regexp.MustCompile(`^code --folder-uri vscode-remote://attached-container\+([0-9a-f]+)/workspace/src$`).
		FindStringSubmatch(call)
	if uri == nil {
		t.Fatalf("the editor was called as %q", call)
	}
	authority, err := hex.DecodeString(uri[1])
	check(t, err)
	target := decode[struct {
		ContainerName string
		Settings      struct{ Host string }
	}](w, string(authority))
	// The editor does the same: it asks that engine to run a command in that container.
	inside := w.must("docker", "--host", target.Settings.Host, "exec", target.ContainerName, "cat",
		"/workspace/src/app.txt")
	w.equal("what the editor would see", inside, "app")

	call, _ = open("--ide", "cursor")
	w.equal("Cursor's call", call, "cursor"+strings.TrimPrefix(uri[0], "code"))
	for flag, editor := range map[string]string{"--host": "code", "--ide=zed": "zed"} {
		call, said = open(flag)
		w.equal(flag, call, editor+" "+box.Worktree)
		w.contains("the warning", said, "outside the sandbox")
	}
	w.equal("the path", w.foundry("path", box.Name), box.Worktree)
}

func TestACommandThatCannotBeEndedTakesTheContainerWithIt(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"))
	const script = "echo work >draft; echo armed; sleep 600"
	p := w.start(w.command(w.bin, "exec", box.Name, "--timeout", "5s", "--", "sh", "-c", script))
	w.eventually("the command", func() bool { return p.stdout.String() == "armed\n" })
	// A guest that may open no file can take no call. No command may do this to it, but the engine may.
	w.engine().sh(box.Container, "prlimit --pid 1 --nofile=0:0")
	r := p.wait()
	w.equal("the exit code", fmt.Sprint(r.code), "124")
	w.equal("the container", w.engine().state(box.Container), "exited")
	w.equal("the work", w.sh(box.Name, "cat draft"), "work")
}

func TestALostConnectionLeavesTheContainerRunning(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"))
	p := w.start(w.command(w.bin, "exec", box.Name, "--", "sh", "-c", "echo armed; sleep 600"))
	w.eventually("the command", func() bool { return p.stdout.String() == "armed\n" })
	// No new relay can start, as at the limit on processes.
	w.must("docker", "update", "--pids-limit", "1", box.Container)

	w.killGateways()

	r := p.wait()
	w.contains("the error", r.stderr, "may still be running")
	w.equal("the container", w.engine().state(box.Container), "running")
}

func TestAHomeWithAnOddPath(t *testing.T) {
	w := newWorld(t)
	odd := w.with("FOUNDRY_HOME", w.path(`my home, v2: $HOME "ü"`))
	defer odd.foundry("destroy-all", "--yes", "--purge")
	box := odd.create(w.repo("app"), "--name", "box")

	odd.sh("box", "git commit -q --allow-empty -m mine")

	w.equal("the host's worktree", w.git("-C", box.Worktree, "log", "-1", "--format=%s"), "mine")
	w.contains("compose", w.must(w.tool("docker-compose"), "-f", box.ComposeFile, "config"), "v2: $$HOME")
}
