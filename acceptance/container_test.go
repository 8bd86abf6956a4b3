//go:build acceptance

package acceptance

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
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
	w.equal("the variable in compose", model.Services["dev"].Environment["AWKWARD"], strings.ReplaceAll(awkward, "$", "$$"))
	w.equal("the variable inside", w.sh(box.Name, "printenv AWKWARD"), awkward)
	w.equal("compose ps", w.must(compose, "-f", box.ComposeFile, "ps", "--quiet"), w.must("docker", "inspect", "--format", "{{.Id}}", box.Container))
	w.must(compose, "-f", box.ComposeFile, "logs")
}

func TestTheContainerIsHardened(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"), "--memory", "512m", "--cpus", "1.5")
	inspect := func(format string) string { return w.must("docker", "inspect", "--format", format, box.Container) }

	w.equal("limits", inspect("{{.HostConfig.Memory}} {{.HostConfig.NanoCpus}}"), "536870912 1500000000")
	w.equal("read-only root, init", inspect("{{.HostConfig.ReadonlyRootfs}} {{.HostConfig.Init}}"), "true true")
	if pids := decode[int](w, inspect("{{json .HostConfig.PidsLimit}}")); pids <= 0 {
		t.Errorf("the limit on processes is %d", pids)
	}
	w.equal("labels", inspect(`{{index .Config.Labels "dev.foundry.id"}} {{index .Config.Labels "dev.foundry.name"}}`), box.ID+" "+box.Name)
	w.contains("a process inside", w.sh(box.Name, "cat /proc/self/status"), "CapEff:\t0000000000000000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1")
	w.equal("the network", w.must("docker", "network", "inspect", "--format", "{{.Internal}} {{(index .IPAM.Config 0).Subnet}}", w.owned("network")[0]), "true "+box.Subnet)
	w.equal("programs in writable folders", w.sh(box.Name, `for d in /tmp "$HOME" .; do cp /bin/echo "$d/say"; "$d/say" -n x; done`), "xxx")
}

func TestFortySandboxesAtOnce(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	for range 10 {
		var batch []*process
		for range 4 {
			batch = append(batch, w.start(w.command(w.bin, "new", repo)))
		}
		for _, p := range batch {
			if r := p.wait(); r.code != 0 {
				t.Error(r)
			}
		}
	}
	subnets := map[netip.Prefix]bool{}
	for _, box := range w.list() {
		subnet := netip.MustParsePrefix(box.Subnet)
		subnets[subnet.Masked()] = true
		w.equal(box.Name, fmt.Sprint(box.Status, " /", subnet.Bits()), "running /27")
	}
	if containers := w.owned("container"); len(subnets) != 40 || len(containers) != 40 {
		t.Errorf("got %d subnets and %d containers, want 40 of each", len(subnets), len(containers))
	}
	w.foundry("destroy-all", "--yes")
	w.wantNothingLeft()
}

func TestAPlainInstallWorksForAnyUser(t *testing.T) {
	w := newBareWorld(t)
	w.use(variant{cgo: true})
	site := w.serve(reply("site"))
	w.configure("network: {connect_to: {site.test: %q}}", site.addr())
	repo := w.repo("app")
	w.copyRelayModules()
	w.runAsUser(54321)

	box := w.create(repo, "--allow", "site.test")

	w.equal("the user inside", w.sh(box.Name, "id -u"), "54321")
	w.equal("an allowed site", w.sh(box.Name, "curl -fsS http://site.test"), "site")
	w.sh(box.Name, `echo new >new.txt; git add .; git commit -qm mine; touch "$HOME/note"`)
	w.foundry("stop", box.Name)
	w.foundry("start", box.Name)
	w.equal("the host's last commit", w.in(box.Worktree).git("log", "-1", "--format=%s"), "mine")
	w.equal("files that are not the caller's", w.must("find", string(w.home), "!", "-uid", "54321"), "")
	w.foundry("destroy", box.Name)
	w.wantNothingLeft()
}

// copyRelayModules gives the world what `go install` would have downloaded.
func (w *world) copyRelayModules() {
	w.t.Helper()
	out, err := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.GoMod}}{{end}}{{end}}", "../cmd/foundry-relay").Output()
	check(w.t, err)
	for goMod := range strings.FieldsSeq(string(out)) {
		downloads, module, _ := strings.Cut(filepath.Dir(goMod), "/cache/download/")
		w.in(downloads+"/cache/download").must("sh", "-ec", `mkdir -p "$2"; cp -r --parents "$1" "$2"`, "sh", module, w.path("modules"))
	}
	w.setenv("GOPROXY", "file://"+w.path("modules"))
	w.setenv("GOSUMDB", "off")
	w.setenv("GOFLAGS", "-modcacherw")
}

// runAsUser hands the world to a user who has no account and may use the engine.
func (w *world) runAsUser(uid int) {
	w.t.Helper()
	socket, err := os.Stat(strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://"))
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
	w.prefix = slices.Concat(asRoot, []string{"setpriv", fmt.Sprint("--reuid=", uid), fmt.Sprint("--regid=", uid), fmt.Sprint("--groups=", socket.Sys().(*syscall.Stat_t).Gid)})
	w.t.Cleanup(func() {
		defer giveTo(os.Getuid())
		w.foundry("destroy-all", "--yes", "--purge")
	})
}

func TestTheEngineIsFoundByContext(t *testing.T) {
	w := newWorld(t)
	w.must("docker", "context", "create", "private", "--docker", "host="+os.Getenv("DOCKER_HOST"))
	w.setenv("DOCKER_HOST", "")
	w.must("docker", "context", "use", "private")

	box := w.create(w.repo("app"))

	w.equal("a command", w.sh(box.Name, "cat README.md"), "hello")
}
