//go:build acceptance

package acceptance

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestExecRepairsStaleState(t *testing.T) {
	w := newWorld(t)
	server := w.serve(reply("reached"))
	box := w.create(w.repo("app"), "--name", "box", "--allow", fmt.Sprint("localhost:", server.port()))
	dropContainer := func() { w.engine().remove(box.Container) }
	runs := 0
	for what, damage := range map[string]func(){
		"a dead gateway":      w.killGateways,
		"a dead relay":        func() { w.engine().shAs("65533", box.Container, "kill -KILL -1") },
		"a paused container":  func() { w.engine().pause(box) },
		"a killed container":  func() { w.engine().kill(box.Container) },
		"a removed container": dropContainer,
		"a removed network": func() {
			w.engine().kill(box.Container)
			w.engine().removeNetworks()
		},
		"a removed cache": func() {
			w.foundry("stop", "box")
			check(t, os.RemoveAll(w.home.Cache()))
		},
	} {
		damage()
		cmd := w.command(w.bin, "exec", "box", "--", "sh", "-c",
			"cat >>runs; curl -sS --retry 20 --retry-all-errors --retry-delay 1 --noproxy '' "+
				fmt.Sprintf("http://localhost:%d/", server.port()))
		cmd.Stdin = strings.NewReader("x")
		r := w.start(cmd).wait()
		runs++
		if r.code != 0 || r.stdout != "reached" {
			t.Errorf("after %s: %s", what, r)
		}
		w.equal("the runs after "+what, w.sh("box", "cat runs"), strings.Repeat("x", runs))
		w.wantRunningSandboxes(1, "of "+what)
	}

	w.sh("box", "rm ~/.gitconfig; echo mine >~/.bashrc")
	w.foundry("start", "box")
	w.equal("a repaired home", w.sh("box", "git config user.name; cat ~/.bashrc"), "Test User\nmine")

	// The container ends under a command that has started, which must not run again.
	cutOff := w.start(w.command(w.bin, "exec", "box", "--", "sh", "-c", "echo once >>started; echo ready; sleep 60"))
	w.eventually("the command", func() bool { return cutOff.stdout.String() == "ready\n" })
	w.engine().kill(box.Container)
	if r := cutOff.wait(); r.code != 137 {
		t.Errorf("want a command that was killed: %s", r)
	}
	w.equal("a command that started", w.sh("box", "cat started"), "once")
}

func TestAMissingCredentialLeavesItDegraded(t *testing.T) {
	w := newWorld(t)
	withKey := w.with("OPENAI_API_KEY", "sk-test-0123456789abcdef")
	withKey.create(w.repo("app"), "--name", "box")
	w.killGateways()

	r := w.try("start", "box")
	if r.code != 1 || !strings.Contains(r.stderr, "OPENAI_API_KEY") {
		t.Errorf("start without the key: %s", r)
	}
	w.equal("the status", w.status("box").Status, "degraded")
	w.equal("the work", w.sh("box", "cat README.md"), "hello")
	withKey.foundry("start", "box")
	w.equal("the status with the key", w.status("box").Status, "running")
}

func TestStatusNamesAnOutOfMemoryKill(t *testing.T) {
	w := newWorld(t)
	w.create(w.repo("app"), "--name", "box", "--memory", "64m")
	killed := func() bool {
		return decode[struct {
			OutOfMemory bool `json:"out_of_memory"`
		}](w, w.foundry("status", "box", "--json")).OutOfMemory
	}
	if killed() {
		t.Error("a fresh sandbox is out of memory")
	}
	if r := w.try("exec", "box", "--", "python3", "-c", "b'x' * (1 << 29)"); r.code != 137 || !killed() {
		t.Errorf("no kill is reported after %s", r)
	}
}

func TestAReplacedGitFileStopsTheSandbox(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"), "--name", "box")
	w.in(box.Worktree).must("sh", "-c", "cp .git copy && mv copy .git")

	w.eventually("the container to stop", func() bool { return w.list()[0].Status == "stopped" })

	w.foundry("start", "box")
	r := w.try("exec", "box", "--", "sh", "-c", "git status --porcelain && echo >.git")
	if !strings.Contains(r.stderr, "Read-only") {
		t.Errorf("the read-only mount over .git is not back: %s", r)
	}
}

type doctorReport struct {
	Ready  bool
	Checks []struct {
		Name, Status, Fix string
		Fixed             bool
	}
}

// doctor returns the checks that are neither ok nor skipped, or were fixed.
func (w *world) doctor(args ...string) string {
	w.t.Helper()
	r := w.try(append([]string{"doctor", "--json"}, args...)...)
	report := decode[doctorReport](w, r.stdout)
	if report.Ready != (r.code == 0) {
		w.t.Errorf("the exit code contradicts the report: %s", r)
	}
	var found []string
	for _, c := range report.Checks {
		switch {
		case c.Fixed:
			found = append(found, c.Name+":fixed")
		case c.Status == "fail" && c.Fix == "":
			w.t.Errorf("%s fails with no fix: %s", c.Name, r)
		case c.Status == "fail":
			found = append(found, c.Name+":fail")
			w.t.Log(r.stdout)
		}
	}
	return strings.Join(found, " ")
}

func TestDoctor(t *testing.T) {
	w := newWorld(t)
	const key = "sk-test-0123456789abcdef"
	w.setenv("OPENAI_API_KEY", key)
	w.equal("a healthy machine", w.doctor("--containment"), "")
	w.wantNothingLeft()
	w.equal("no engine", w.withoutEngine().doctor(), "engine:fail")
	w.equal("a bad config", w.with("FOUNDRY_NETWORK_MODE", "open").doctor(), "config:fail")
	if text := w.foundry("doctor"); !strings.Contains(text, "OPENAI_API_KEY") || strings.Contains(text, key) {
		t.Errorf("want the credential's name only:\n%s", text)
	}

	repo := w.repo("app")
	box := w.create(repo, "--name", "box")
	w.create(repo, "--name", "other")
	w.killGateways()
	w.equal("a dead gateway", w.doctor("box"), "gateway:fail")
	w.write(w.home.Path("sandboxes/box/state.json"), "")
	w.equal("the statuses", w.list()[0].Status+" "+w.list()[1].Status, "broken degraded")
	w.engine().remove(box.Container)
	w.equal("the repair", w.doctor("box", "--fix"), "state:fixed container:fixed")

	w.write(w.home.Path("sandboxes/box/guest/home/.leak"), key)
	w.equal("a planted key", w.doctor("box", "--containment"), "contains secrets:fail")
}

func TestANewerStateIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	w.create(w.repo("app"), "--name", "box")
	path := w.home.Path("sandboxes/box/state.json")
	original := w.must("cat", path)
	newer := strings.Replace(original, `"version": 3`, `"version": 99`, 1)
	w.write(path, newer)

	for _, args := range [][]string{{"start", "box"}, {"stop", "box"}, {"destroy", "--purge", "box"}} {
		w.equal(args[0], decode[failure](w, w.try(append(args, "--json")...).stdout).Error.Code, "newer_format")
	}
	w.equal("prune", w.prune("--yes", "--stopped"), "")
	w.equal("the file", w.must("cat", path), newer)
	w.write(path, original)
}
