//go:build acceptance

package acceptance

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

type jobReport struct {
	ID            int
	State, Output string
	ExitCode      *int `json:"exit_code"`
	Offset        int
	NextOffset    int `json:"next_offset"`
	Denials       []struct{ Host string }
}

func (w *world) startJob(box, script string, flags ...string) string {
	w.t.Helper()
	return w.foundry(append(append([]string{"exec", box, "--detach"}, flags...), "--", "sh", "-c", script)...)
}

func (w *world) job(box, id string, flags ...string) jobReport {
	w.t.Helper()
	return decode[jobReport](w, w.try(append([]string{"jobs", box, id, "--json"}, flags...)...).stdout)
}

func (w *world) awaitOutput(box, id, text string) (job jobReport) {
	w.t.Helper()
	w.eventually("the output "+text, func() bool {
		job = w.job(box, id)
		return strings.Contains(job.Output, text)
	})
	return job
}

func TestJobsAreReadWaitedForAndKilled(t *testing.T) {
	w := newWorld(t)
	w.configure("commands: [{prefix: [rm], decision: forbid}, {prefix: [touch], decision: prompt}]")
	box := w.create(w.repo("app"), "--name", "box")
	sleeps := func(seconds string) bool {
		return strings.Contains(w.engine().processes(box.Container), "sleep "+seconds)
	}

	w.wantExit(w.try("exec", "box", "-d", "--json", "--", "rm", "README.md"), 126, `"refused_by": "rule"`)
	w.wantExit(w.try("exec", "box", "-d", "--json", "--approval", "on-request", "touch", "x"), 126, `: "nobody"`)
	w.wantExit(w.try("exec", "box", "-d", "--approval", "on-request", "--escalate", "true"), 126, "unconfined")
	w.wantExit(w.try("exec", "box", "-d", "no-such-program"), 127)
	w.wantExit(w.try("jobs", "box", "1"), 1, "has no job 1")
	w.equal("what the refused jobs left", w.foundry("jobs", "box", "--json")+w.sh("box", "git status -s"), "[]")

	long := w.startJob("box", "echo one; until [ -e go ]; do sleep 0.05; done; echo two >&2; exit 3")
	late := w.startJob("box", "setsid sleep 7101 & sleep 7101", "--timeout", "1s")
	server := w.startJob("box", "setsid sleep 7102 & trap 'echo bye; exit' TERM; echo up; wait")
	noisy := w.startJob("box", "seq 100000; echo ada@example.com; curl -s http://unlisted.test >/dev/null",
		"--max-output", "1k", "--redact")
	// A job lists all that its sandbox is refused meanwhile.
	job := w.job("box", noisy, "--wait")
	stopped := w.startJob("box", "trap 'exit 0' TERM; echo begun; sleep 7103 & wait")
	readOnly := w.startJob("box", "echo x >file; echo begun; sleep 7104", "--sandbox", "read-only")

	w.equal("the end that is kept", fmt.Sprint(job.State, len(job.Output), job.Offset > 500_000, job.Denials),
		"exited1024 true [{unlisted.test}]")
	w.contains("that end", job.Output, "\n100000\nREDACTED_EMAIL_")
	w.wantExit(w.try("jobs", "box", late, "--wait"), 124, "has timed out")
	w.awaitOutput("box", server, "up")

	first := w.awaitOutput("box", long, "one\n")
	w.wantExit(w.try("jobs", "box", long, "--wait", "--timeout", "50ms"), 124, "still running")
	waiter := w.start(w.command(w.bin, "jobs", "box", long, "--wait"))
	w.eventually("the waiter", func() bool { return waiter.stdout.String() == "one\n" })
	waiter.signal(syscall.SIGINT)
	w.wantExit(waiter.wait(), 130)
	w.killGateways()
	w.equal("a kill without a gateway", w.job("box", server, "--kill").State, "killed")
	w.equal("its output", w.foundry("jobs", "box", server), "up\nbye")
	w.equal("what is left of the two", fmt.Sprint(sleeps("7101"), sleeps("7102"), sleeps("7103")), "false false true")
	w.sh("box", ": >go")
	rest := w.try("jobs", "box", long, "--wait", "--offset", fmt.Sprint(first.NextOffset))
	w.equal("the rest of the output", fmt.Sprint(rest.stdout, rest.code), "two\n3")

	w.contains("the read-only job", w.awaitOutput("box", readOnly, "begun").Output, "Read-only file system")
	w.foundry("stop", "box")
	for _, id := range []string{stopped, readOnly} {
		w.wantExit(w.try("jobs", "box", id), 0, "begun\n", "was stopped with its sandbox")
	}
	w.wantExit(w.try("jobs", "box", stopped, "--wait"), 137)
	w.equal("the sandbox", w.status("box").Status, "stopped")
	w.contains("the audit log", w.foundry("audit", "box", "--json"), "started, workspace-write (job 1)",
		"timed out", "killed (job 3)", "has stopped (job 5)")
	w.startJob("box", "sleep 7105") // which destroy has to end
}

// endSupervisors does to the supervisors of this world's jobs what a logout would.
func (w *world) endSupervisors(signal syscall.Signal) {
	supervisors := func() []int { return w.running("supervise-job") }
	for _, pid := range supervisors() {
		check(w.t, syscall.Kill(pid, signal))
	}
	w.eventually("the supervisors to end", func() bool { return len(supervisors()) == 0 })
}

func TestAJobOutlastsItsSupervisor(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"), "--name", "box")
	runs := func(command string) bool { return strings.Contains(w.engine().processes(box.Container), command) }
	const awaitGo = "until [ -e go ]; do sleep 0.05; done; "
	half := w.startJob("box", "printf 'one\\nada@exa'; "+awaitGo+"echo mple.com; exit 3", "--redact")
	server := w.startJob("box", "echo up; "+awaitGo+"echo on; setsid sleep 7111 & wait")
	stopped := w.startJob("box", "sleep 7112")
	w.awaitOutput("box", half, "one")
	w.awaitOutput("box", server, "up")
	late := w.startJob("box", "setsid sleep 7113 & wait", "--timeout", "2s")

	w.endSupervisors(syscall.SIGTERM)
	w.sh("box", ": >go")
	w.eventually("the time-out alone", func() bool { return runs("sleep 7111") && !runs("sleep 7113") })
	w.wantExit(w.try("jobs", "box", late, "--wait"), 124, "has timed out")
	w.wantExit(w.try("jobs", "box", half, "--wait"), 3, "one\nREDACTED_EMAIL_")
	w.equal("the server's output", w.awaitOutput("box", server, "on").Output, "up\non\n")
	w.endSupervisors(syscall.SIGKILL)
	w.equal("the kill", fmt.Sprint(w.job("box", server, "--kill").State, runs("sleep 7111")), "killedfalse")
	w.foundry("stop", "box")
	w.equal("the last job", w.job("box", stopped).State, "stopped")
	w.contains("the audit log", w.foundry("audit", "box", "--json"), "exit code 3, exited under a new supervisor")
}

func TestApprovalNeverIsNeverHeld(t *testing.T) {
	w := newWorld(t)
	site := w.serveHosts(reply("hello"), "", "site.test", "other.test")
	box := w.create(w.repo("app"), "--name", "box")
	watcher := w.start(w.command(w.bin, "approvals", "--watch", "--json"))
	// Such a job takes no question away from the sandbox's other programs.
	w.startJob("box", "sleep 7121", "--approval", "never")
	curl, id := w.holdRequest(box.Name, "site.test")
	const fetch = "curl -fsS https://other.test"

	refused := w.try("exec", "box", "--json", "--approval", "never", "--", "sh", "-c", fetch)
	w.wantExit(refused, 22, `"refused_by": "rule"`)
	w.wantExit(w.try("exec", "box", "--approval", "never", "--", "env", "-i", "curl", "-f", "http://other.test"), 22)
	w.lacks("the stream", watcher.stdout.String(), "other.test")
	w.foundry("approvals", "--answer", id+"=once")
	w.equal("the request that waited before", curl.wait().stdout, "hello")

	denied := w.start(w.command(w.bin, "exec", "box", "--json", "--approval", "on-request", "--", "sh", "-c", fetch))
	w.eventually("the question", func() bool { return strings.Contains(watcher.stdout.String(), "other.test") })
	w.foundry("approvals", "--answer", "box/other.test=deny")
	w.wantExit(denied.wait(), 22, `"refused_by": "person"`)
	w.equal("the requests that got through", fmt.Sprint(len(site.requests())), "1")
	w.eventually("the answers", func() bool { return strings.Count(watcher.stdout.String(), `"answered"`) == 2 })
	w.contains("the stream", watcher.stdout.String(), `"event":"asked"`, `"answer":"once"`, `"answer":"deny"`)

	answer := func(topic string) {
		var id string
		w.eventually("the question about the "+topic, func() bool {
			for _, item := range decode[[]struct{ ID, Kind, Reason string }](w, w.foundry("approvals", "--json")) {
				if item.Kind == "command" && item.Reason == topic {
					id = item.ID
				}
			}
			return id != ""
		})
		w.foundry("approvals", "--answer", id+"=once")
	}
	starter := w.start(w.command(w.bin, "exec", "box", "-d", "--approval", "untrusted", "--", "sh", "-c", fetch))
	answer("command")
	job := strings.TrimSpace(starter.wait().stdout)
	w.eventually("the job's request", func() bool {
		return strings.Count(watcher.stdout.String(), `"id":"box/other.test"`) == 3
	})
	w.foundry("approvals", "--answer", "box/other.test=deny")
	answer("host")
	w.wantExit(w.try("jobs", "box", job, "--wait"), 0, "403", "hello")
	watcher.signal(syscall.SIGINT)
	watcher.wait()
}

func TestTheManualsHarnessRuns(t *testing.T) {
	w := newWorld(t)
	app := w.project("app", "index.html", "Welcome\n", "check.sh",
		"seq 5000; curl -fsS --retry 30 --retry-delay 1 --retry-all-errors localhost:8000 | grep Hello")
	said := w.in(app).must("python3", w.write("harness.py", w.example("harnesses.md", "An example", "python")))
	w.contains("what it prints", said, "failed with code 1 after 23893 bytes", "5000", "passed", "GET / ", "+Hello")
	w.equal("the sandboxes left", w.foundry("list", "-q"), "")
}
