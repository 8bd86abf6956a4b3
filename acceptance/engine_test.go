//go:build acceptance

package acceptance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"

	"foundry/compose"
	"foundry/internal/backend"
	"foundry/state"
)

// An engine is the tests' view of what runs the containers, behind foundry's back. Only this file, docker_*_test.go and
// the benchmarks call Docker.
//
// A container is given by its name, such as sandbox.Container.
type engine struct {
	w *world
	containers
}

// containers is the part of an engine that a cluster has a version of.
type containers interface {
	owned(kind string) []resource
	describe(container string) string
	processes(container string) string
	sh(container, script string) string
	shAs(user, container, script string) string
	hostAddress(box sandbox) string
	remove(container string)
	removeNetworks()
	trackRequests() (await func())
}

type dockerContainers struct{ w *world }

func (w *world) engine() engine {
	if *onCluster {
		return engine{w, pods{w}}
	}
	return engine{w, dockerContainers{w}}
}

// engineVariable tells foundry where the engine listens.
const engineVariable = "DOCKER_HOST"

// withoutEngine returns a view of w whose engine doesn't answer.
func (w *world) withoutEngine() *world { return w.with(engineVariable, "unix://"+w.path("down.sock")) }

func engineAddress() string { return os.Getenv(engineVariable) }

func findTestImage() error {
	if out, err := exec.Command("docker", "image", "inspect", testImage).CombinedOutput(); err != nil {
		return fmt.Errorf("no engine with %s: %w: %s", testImage, err, out)
	}
	return nil
}

func (e engine) docker(args ...string) string {
	e.w.t.Helper()
	return dockerContainers{e.w}.docker(args...)
}

func (e dockerContainers) docker(args ...string) string {
	e.w.t.Helper()
	return e.w.must("docker", args...)
}

// A resource is a container, network or volume.
type resource struct {
	id      string
	sandbox string // its sandbox's name
	state   string // of a container: created, running, paused or exited
}

// owned lists this world's resources of one kind: container, network or volume.
func (e dockerContainers) owned(kind string) (found []resource) {
	e.w.t.Helper()
	const name = `/{{.Label "dev.foundry.name"}}/`
	list := map[string][]string{
		"container": {"--all", "--format={{.ID}}" + name + "{{.State}}"},
		"network":   {"--format={{.ID}}" + name},
		"volume":    {"--format={{.Name}}" + name},
	}[kind]
	for _, home := range []string{e.w.home.ID(), e.w.home.FormerID()} {
		if home == "" {
			continue
		}
		rows := e.docker(append([]string{kind, "ls", "--filter=label=dev.foundry.home=" + home}, list...)...)
		for row := range strings.FieldsSeq(rows) {
			fields := strings.Split(row, "/")
			found = append(found, resource{fields[0], fields[1], fields[2]})
		}
	}
	return found
}

// state is created, running, paused or exited, or "" if there is no such container.
func (e engine) state(container string) string {
	e.w.t.Helper()
	return e.w.must("sh", "-c", e.stateCommand(container))
}

// stateCommand is a line of shell that prints the state.
func (e engine) stateCommand(container string) string {
	return "docker ps --all --format {{.State}} --filter name=^" + container + "$"
}

// describe returns all that the engine has stored about a container.
func (e dockerContainers) describe(container string) string { return e.docker("inspect", container) }

// address is the container's IP address.
func (e engine) address(container string) string {
	return e.docker("inspect", "--format", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", container)
}

// hostAddress is where a sandbox would find the machine that it runs on.
func (dockerContainers) hostAddress(box sandbox) string {
	return netip.MustParsePrefix(box.Subnet).Addr().Next().String()
}

// processes has a row for each process of a container: its uid, gid, pid and command line.
func (e dockerContainers) processes(container string) string {
	_, rows, _ := strings.Cut(e.docker("top", container, "-o", "uid,gid,pid,args"), "\n")
	return rows
}

// sh runs a script that has to succeed in a container, and returns its trimmed stdout.
func (e dockerContainers) sh(container, script string) string {
	e.w.t.Helper()
	return e.docker("exec", container, "sh", "-c", script)
}

// shAs is sh as another user, given as UID or UID:GID.
func (e dockerContainers) shAs(user, container, script string) string {
	e.w.t.Helper()
	return e.docker("exec", "--user", user, container, "sh", "-c", script)
}

// start leaves a program running in a container.
func (e engine) start(container string, argv ...string) {
	e.docker(append([]string{"exec", "--detach", container}, argv...)...)
}

// shInPlainContainer runs a script in a container of the test image that has the engine's usual network.
func (e engine) shInPlainContainer(script string) string {
	e.w.t.Helper()
	return e.docker("run", "--rm", testImage, "sh", "-c", script)
}

func (e engine) kill(container string) { e.docker("kill", container) }

func (e dockerContainers) remove(container string) { e.docker("rm", "--force", container) }

func (e dockerContainers) removeNetworks() {
	for _, network := range e.owned("network") {
		e.docker("network", "rm", network.id)
	}
}

// pause takes the lock that foundry holds while it starts an exec, since Docker hangs if it freezes one halfway.
func (e engine) pause(box sandbox) {
	t := e.w.t
	t.Helper()
	lock, err := state.Acquire(t.Context(), e.w.home.Lock("exec", box.Name), nil)
	check(t, err)
	client, err := compose.Driver{}.Open(t.Context(), backend.Endpoint{Host: engineAddress()}, nil)
	check(t, err)
	check(t, errors.Join(client.(backend.Pauser).Pause(t.Context(), backend.ID(box.Container)), lock.Unlock()))
}

// createOrphan makes a container that has the same owner as sibling, and belongs to no sandbox.
func (e engine) createOrphan(sibling string) (container string) {
	home := e.docker("inspect", "--format", `{{index .Config.Labels "dev.foundry.home"}}`, sibling)
	container = "orphan-" + home
	e.docker("create", "--name", container, "--label=dev.foundry.home="+home, "--label=dev.foundry.id=lost", testImage)
	return container
}

// buildImage returns the test image as script, run by root, leaves it.
func (e engine) buildImage(script string) string {
	e.w.t.Helper()
	name := "foundry-test-" + strings.ToLower(rand.Text())
	e.docker("run", "--name", name, "--network", "none", testImage, "sh", "-ec", script)
	e.docker("commit", name, name)
	e.docker("rm", name)
	e.w.atEnd(func() { e.docker("rmi", name) })
	return name
}

// imageOf returns the id of the image that a container has, or has an opened copy of.
func (e engine) imageOf(container string) string {
	return e.docker("inspect", "--format", `{{or (index .Config.Labels "`+openedFrom+`") .Image}}`, container)
}

const openedFrom = "dev.foundry.opened.from"

// removeOpenedImages removes the opened copies of those images that the tests have built and removed.
func removeOpenedImages() error {
	const script = `for id in $(docker images --quiet --filter label=$0); do
		base=$(docker image inspect --format "{{index .Config.Labels \"$0\"}}" $id)
		[ "$(docker image inspect --format '{{len .RepoTags}}' $base)" != 0 ] || docker rmi $id
	done; true`
	return exec.Command("sh", "-c", script, openedFrom).Run()
}

// removeImageAtEnd removes the image that foundry has built for a container, when the test ends.
func (e engine) removeImageAtEnd(container string) {
	opened, id := e.docker("inspect", "--format", "{{.Image}}", container), e.imageOf(container)
	e.w.t.Cleanup(func() {
		e.w.foundry("destroy-all", "--yes", "--purge")
		e.w.run("docker", "rmi", opened, id)
	})
}

// id is what a sandbox's record holds to recognise its engine.
func (e engine) id() string { return e.docker("info", "--format", "{{.ID}}") }

// trackRequests returns a function that waits until the engine has carried out what it was asked,
// as it does even for a caller that has died. Whatever is left after that is foundry's to clear.
func (e dockerContainers) trackRequests() (await func()) {
	var underWay atomic.Int32
	stream := regexp.MustCompile(`/(exec/[^/]+/start|attach|wait)$`)
	e.w.interceptDocker(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodGet && !stream.MatchString(r.URL.Path) {
			underWay.Add(1)
			defer underWay.Add(-1)
			ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), waitLimit)
			defer cancel()
			r = r.WithContext(ctx)
		}
		next.ServeHTTP(rw, r)
	})
	return func() {
		e.docker("version") // it queues behind the requests that have yet to be read
		e.w.eventually("the engine to finish", func() bool { return underWay.Load() == 0 })
	}
}
