//go:build acceptance

package acceptance

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// withPayments gives the world a host on its own loopback, and returns a script that needs that and its credential.
func withPayments(w *world) (site *server, pay string) {
	w.setenv("PAYMENTS_KEY", realKey)
	site = w.serveHosts(reply("paid"), "credentials: [{env: PAYMENTS_KEY, hosts: [pay.test]}]", "pay.test")
	return site, `curl -fsS -m 5 -H "Authorization: Bearer $PAYMENTS_KEY" https://pay.test`
}

// statuses is what one `list` says of each sandbox.
func (w *world) statuses() string {
	var all []string
	for _, box := range w.list() {
		all = append(all, box.Name+":"+box.Status)
	}
	return strings.Join(all, " ")
}

func (w *world) filesOf(name string) string {
	about := decode[struct{ Files, Engine string }](w, w.foundry("status", name, "--json"))
	return about.Files + " at " + about.Engine
}

func TestRemoteWorkOverSSH(t *testing.T) {
	m := newMachine(t)
	w := m.w
	site, pay := withPayments(w)
	repo, local := w.repo("app"), m.local()
	w.equal("the world's folder on the machine", m.sh("test -e "+w.dir+" || echo absent"), "absent")
	for host, want := range map[string]string{"stranger": "Permission denied", "unknown": "Host key verification"} {
		refusal := w.with("DOCKER_HOST", "ssh://"+host).mustFail("new", repo)
		w.contains("a login that would have to ask", refusal, "engine_unavailable", want)
	}

	before := w.createWithWork(repo)
	w.equal("its files", w.filesOf("box"), "volume at ssh://far")
	w.equal("the gateway", w.sh("box", pay), "paid")
	w.equal("the key that the host got", site.last(w).Header.Get("Authorization"), "Bearer "+realKey)
	const search = `grep -rlsF "$KEY" /mnt/data /run /proc/[0-9]*/environ /proc/[0-9]*/cmdline || true`
	w.contains("the control", m.sh("KEY="+w.sh("box", "echo $PAYMENTS_KEY")+"; "+search), "/mnt/data")
	w.equal("the key on the machine", m.sh("KEY="+realKey+"; "+search), "")
	// The first came before there was a home to keep its socket in.
	if logins := m.logins(); logins > 2 {
		t.Errorf("all this took %d logins", logins)
	}

	// A key that foundry's ssh doesn't know of stands for a password.
	stranger := w.with("DOCKER_HOST", "ssh://stranger")
	logIn := regexp.MustCompile("`(ssh -fN [^`]*)`").FindString(stranger.try("new", repo).stderr)
	logIn = strings.Replace(strings.Trim(logIn, "`"), "-fN", "-i far/user -fN", 1)
	w.must("sh", "-c", logIn+" </dev/null >/dev/null 2>&1")
	stranger.create(repo, "--name", "typed")
	w.equal("through a login by hand", w.sh("typed", pay), "paid")
	w.foundry("destroy", "--purge", "typed")
	w.must("sh", "-c", strings.Replace(logIn, "-fN", "-O exit", 1))

	local.create(repo, "--name", "near")
	w.contains("the list", local.foundry("list"), "ENGINE", "ssh://far", engineAddress())
	local.sh("near", "echo idea >draft")
	local.foundry("destroy", "box", "near")
	local.with("FOUNDRY_FILES", "shared").foundry("restore", "box")
	w.equal("restored on the local engine", w.filesOf("box")+w.sh("box", fingerprint),
		"shared at "+engineAddress()+before)
	w.foundry("restore", "near")
	w.equal("restored on the machine", w.filesOf("near")+" "+w.sh("near", "cat draft"), "volume at ssh://far idea")
	local.sh("near", "git add draft; git commit -qm idea")
	local.in("app").foundry("merge", "near")
	w.equal("what was merged", w.readFile("app/draft"), "idea\n")
}

// cutAt runs foundry, and cuts the link as it passes a crash point. It has to fail, and say why.
func (m *machine) cutAt(point string, args ...string) {
	w := m.w
	w.t.Helper()
	proceed := w.holdAt(point, args...)
	m.cut(withReset)
	w.wantExit(proceed(), 1, "Docker does not answer at ssh://far")
}

func TestRemoteLinkIsCutDuringNewAndDestroy(t *testing.T) {
	m := newMachine(t)
	w := m.w
	w.setenv("FOUNDRY_ROOT", "read-only")
	path := w.getenv("PATH")
	w.use(variant{tags: "faults"})
	w.setenv("PATH", path)
	repo, local := w.repo("app"), m.local()
	for _, point := range []string{"new.worktree", "launch.container", "launch.gateway"} {
		m.cutAt(point, "new", repo, "--name", "box")
		w.equal("after a cut at "+point, w.statuses(), "box:unknown")
		w.wantExit(local.try("prune", "--yes", "--json"), 0, "unreached_engines", "does not answer at ssh://far")
		if point == "launch.gateway" {
			w.foundry("destroy", "--without-engine", "box")
			w.contains("the machine", m.resources(), "foundry-box")
			w.wantExit(local.try("destroy-all", "--yes", "--json"), 0, "unreached_engines")
			for _, cleanup := range []string{"destroy-all", "prune"} {
				r := local.try(cleanup, "--yes", "--strict", "--json")
				w.wantExit(r, 1, "unreached_engines", "engine_unavailable")
			}
		}
		m.mend()
		local.prune("--yes")
		w.equal("what stays after prune", w.statuses()+m.resources(), "")
	}

	before := w.createWithWork(repo)
	m.cutAt("destroy.halted", "destroy", "box")
	m.mend()
	w.equal("after a cut before the save", w.sh("box", fingerprint), before)
	m.cutAt("destroy.recorded", "destroy", "box")
	w.wantExit(local.try("destroy-all", "--yes"), 1, "an engine is left out")
	m.mend()
	local.prune("--yes")
	w.equal("what stays after prune", w.statuses()+m.resources(), "")
	local.foundry("restore", "box")
	w.equal("after a cut after the save", w.sh("box", fingerprint), before)
}

// testSilentDrop cuts the link, with no sign, under a job and two commands.
func testSilentDrop(m *machine, box sandbox, pay string) {
	w := m.w
	const waits = `echo began; until [ -e go-on ]; do sleep 0.1; done; echo $0 >$0; echo ended; exit 7`
	job := w.foundry("exec", box.Name, "--detach", "--", "sh", "-c", waits, "job")
	begin := func(name string) *process {
		p := w.start(w.command(w.bin, "exec", box.Name, "--", "sh", "-c", waits, name))
		w.eventually("the command to begin", func() bool { return p.stdout.String() == "began\n" })
		return p
	}
	patient, interrupted := begin("patient"), begin("interrupted")
	m.cut(silently)

	w.contains("the list", w.statuses(), box.Name+":unknown", "near:running")
	for _, p := range []*process{patient, interrupted} {
		w.eventually("the drop to be seen", func() bool { return strings.Contains(p.stderr.String(), "is down") })
	}
	interrupted.signal(syscall.SIGINT)
	w.wantExit(interrupted.wait(), 125, "may still be running")
	inside := func(script string) string { return m.inside.engine().sh(box.Container, script) }
	inside("touch go-on")
	w.eventually("work without the link", func() bool {
		return inside("cat job patient interrupted; true") == "job\npatient\ninterrupted"
	})

	m.mend()
	w.eventually("the gateway to come back unasked", func() bool { return inside(pay+"; true") == "paid" })
	ended := patient.wait()
	w.equal("the command", fmt.Sprint(ended.stdout, ended.code), "began\nended\n7")
	w.wantExit(w.try("jobs", box.Name, job, "--wait"), 7, "ended")
	after := w.status(box.Name)
	w.equal("the sandbox", fmt.Sprint(after.Status, after.GatewayPID), fmt.Sprint("running", box.GatewayPID))
}

func TestRemoteLinkDropsSilently(t *testing.T) {
	m := newMachine(t)
	_, pay := withPayments(m.w)
	repo := m.w.repo("app")
	m.local().create(repo, "--name", "near")
	testSilentDrop(m, m.w.create(repo, "--name", "box"), pay)
}

func TestRemoteEngineByAContextWithTLS(t *testing.T) {
	m := newMachine(t)
	w, address := m.w, "tcp://"+m.address+":2376"
	_, pay := withPayments(w)
	repo, local := w.repo("app"), m.local()
	local.create(repo, "--name", "near")
	local.create(repo, "--name", "moved")
	local.sh("moved", "echo idea >draft")
	local.foundry("destroy", "moved")

	byVariables := w.with("DOCKER_HOST", address).with("DOCKER_TLS_VERIFY", "1")
	w.write("no-key/ca.pem", w.ca.pem)
	refusal := byVariables.with("DOCKER_CERT_PATH", "no-key").mustFail("new", repo)
	w.contains("with no certificate of its own", refusal, "engine_unavailable", "certificate")
	w.wantExit(byVariables.with("DOCKER_CERT_PATH", "certs").try("restore", "moved"), 0, "tries again with volumes")
	w.equal("what was restored", w.filesOf("moved")+" "+w.sh("moved", "cat draft"), "volume at "+address+" idea")

	w.setenv("DOCKER_HOST", "")
	w.must("docker", "context", "create", "far", "--docker",
		"host="+address+",ca=certs/ca.pem,cert=certs/cert.pem,key=certs/key.pem")
	w.must("docker", "context", "use", "far")
	w.must("rm", "-r", w.home.Cache("unshared"))
	box := w.create(repo, "--name", "box")
	w.equal("its files", w.filesOf("box"), "volume at "+address)
	w.must("docker", "context", "use", "default")
	testSilentDrop(m, box, pay)
}
