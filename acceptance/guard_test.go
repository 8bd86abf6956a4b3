//go:build acceptance

package acceptance

import (
	"strings"
	"testing"
)

// An execResult is what exec prints under --json.
type execResult struct {
	ExitCode    int    `json:"exit_code"`
	Stdout      string `json:"stdout"`
	Stderr      string `json:"stderr"`
	Truncated   bool   `json:"truncated"`
	TimedOut    bool   `json:"timed_out"`
	OutOfMemory bool   `json:"out_of_memory"`
	Attempts    int    `json:"attempts"`
	Denials     []struct {
		Kind, Host, Path string
		Suspected        bool
	} `json:"denials"`
}

func (w *world) execJSON(name, script string, flags ...string) execResult {
	w.t.Helper()
	r := w.try(append(append([]string{"exec", name, "--json"}, flags...), "--", "sh", "-c", script)...)
	got := decode[execResult](w, r.stdout)
	if got.ExitCode != r.code {
		w.t.Errorf("exit_code is not the exit code: %s", r)
	}
	return got
}

func TestRefusedHostIsApprovedAtTheTerminal(t *testing.T) {
	w := newWorld(t)
	api := w.serveTLS(reply("hello-from-api"), "api.example.com")
	w.configure("network: {connect_to: {api.example.com: %q}}", api.addr())
	box := w.create(w.repo("app"))
	// A tunnel shows the server's own certificate, which only the host trusts.
	const fetch = `curl -fsSk https://api.example.com/ && echo " in-$FOUNDRY_SANDBOX" && ! touch /x 2>/dev/null`

	got := w.execJSON(box.Name, fetch)
	if len(got.Denials) != 1 || got.Denials[0].Host != "api.example.com" || got.Denials[0].Suspected ||
		len(api.requests()) != 0 {
		t.Fatalf("want one exact denial, and nothing at the server: %+v", got)
	}
	const ordinary = "echo 'git@host: Permission denied (publickey).' >&2; exit 3"
	if got := w.execJSON(box.Name, ordinary, "--approval", "on-failure"); got.ExitCode != 3 || len(got.Denials) != 0 {
		t.Errorf("an ordinary failure became a denial: %+v", got)
	}
	w.wantRefused(w.try("exec", box.Name, "--approval", "on-failure", "--", "sh", "-c", fetch), "nobody")

	killed := w.terminal("exec", box.Name, "--approval", "on-failure", "--sandbox", "read-only", "--", "sh", "-c",
		fetch+" && sleep 600")
	killed.expect("Allow?")
	killed.send("once\r")
	killed.expect("hello-from-api in-" + box.Name)
	check(t, killed.cmd.Process.Kill())
	w.eventually("the host and the second container to go with foundry", func() bool {
		return w.execJSON(box.Name, fetch).ExitCode != 0 && len(w.engine().owned("container")) == 1
	})

	for _, answer := range []string{"o", "s"} {
		term := w.terminal("exec", box.Name, "--approval", "on-failure", "--", "sh", "-c", fetch)
		term.expect("wants to reach api.example.com")
		term.expect("Allow?")
		term.finish(answer + "\r")
		term.expect("hello-from-api in-" + box.Name)
		if lasts := w.execJSON(box.Name, fetch).ExitCode == 0; lasts != (answer == "s") {
			t.Errorf("after the answer %s, the host stays allowed: %t", answer, lasts)
		}
	}
}

func TestRulesAndAnswers(t *testing.T) {
	w := newWorld(t)
	repo := w.repo("app")
	w.write(repo+"/.foundry.yaml",
		"commands:\n- {prefix: [rm, -rf], decision: forbid, reason: too broad}\n- {prefix: [mkdir], decision: allow}\n")
	w.git("-C", repo, "add", "-A")
	w.git("-C", repo, "commit", "-m", "Add rules")
	box := w.create(repo)

	w.sh(box.Name, "echo > .foundry.yaml")
	w.wantRefused(w.try("exec", box.Name, "--", "sh", "-c", "echo $(env A=b /bin/rm -rf src)"), "too broad")
	w.equal("the file", w.sh(box.Name, "ls src"), "app.txt")
	w.contains("the policy's answer", w.foundry("policy", "check", box.Name, "--", "sh", "-c", "ls | rm -rf x"),
		"forbid", "too broad")

	untrusted := []string{"exec", box.Name, "--approval", "untrusted", "--"}
	w.foundry(append(untrusted, "ls")...)
	w.wantRefused(w.try(append(untrusted, "mkdir", "new")...), "nobody")
	w.foundry("trust", repo, "--yes")
	w.foundry(append(untrusted, "mkdir", "new")...)

	w.configure("commands: [{prefix: [touch], decision: prompt}]")
	w.wantRefused(w.try("exec", box.Name, "--", "touch", "hunter2"), "never")
	watcher := w.terminal("approvals", "--watch")
	watcher.expect("Watching")
	asking := w.start(w.command(w.bin, "exec", box.Name, "--approval", "on-request", "--", "touch", "hunter2"))
	watcher.expect("touch hunter2")
	watcher.expect("Allow?")
	watcher.send("a\r")
	if r := asking.wait(); r.code != 0 {
		t.Error(r)
	}
	w.foundry("exec", box.Name, "--", "touch", "hunter2")

	onHost := []string{"exec", box.Name, "--sandbox", "danger-full-access", "--approval", "on-request", "--", "pwd"}
	asking = w.start(w.command(w.bin, onHost...))
	watcher.expect("UNCONFINED")
	waiting := decode[[]struct{ ID string }](w, w.foundry("approvals", "--json"))
	if r := w.try("approvals", "--answer", waiting[0].ID+"=always"); r.code != 2 {
		t.Errorf("running on the host can be approved for good: %s", r)
	}
	w.foundry("approvals", "--answer", waiting[0].ID+"=once")
	w.equal("the folder on the host", asking.wait().stdout, box.Worktree+"\n")
	w.wantRefused(w.with("FOUNDRY_APPROVAL_UNCONFINED", "forbid").try(onHost...), "forbidden")

	log := w.foundry("audit", box.Name, "--json")
	w.contains("the audit log", log, "forbidden", "answered always", "touch: exit code 0", "danger-full-access")
	if strings.Contains(log, "hunter2") {
		t.Errorf("the audit log holds an argument:\n%s", log)
	}
}

func TestExecLimits(t *testing.T) {
	w := newWorld(t)
	box := w.create(w.repo("app"), "--memory", "128m")

	w.sh(box.Name, "setsid sleep 7001 >/dev/null 2>&1 &")
	got := w.execJSON(box.Name, "(env -i setsid sleep 7002 >/dev/null 2>&1 &); echo begun; sleep 7003",
		"--timeout", "5s")
	if got.ExitCode != 124 || !got.TimedOut || got.Stdout != "begun\n" {
		t.Errorf("want a timeout with the output so far: %+v", got)
	}
	w.eventually("only the other command's sleep to be left", func() bool {
		left := w.engine().processes(box.Container)
		return strings.Contains(left, "sleep 7001") && !strings.Contains(left, "sleep 7002") &&
			!strings.Contains(left, "sleep 7003")
	})

	got = w.execJSON(box.Name, "printf aéé; exit 5", "--max-output", "4")
	if got.Stdout != "aé" || !got.Truncated || got.ExitCode != 5 {
		t.Errorf("want the output cut between characters: %+v", got)
	}
	if got := w.execJSON(box.Name, "tail /dev/zero"); !got.OutOfMemory {
		t.Errorf("want the memory kill named: %+v", got)
	}
	if got := w.execJSON(box.Name, "kill -9 $$"); got.OutOfMemory || got.ExitCode != 137 {
		t.Errorf("want a plain kill: %+v", got)
	}

	w.equal("the folder", w.foundry("exec", box.Name, "--cwd", "src", "--", "pwd"), "/workspace/src")
	w.sh(box.Name, "ln -s /tmp out")
	for _, outside := range []string{"..", "/tmp", "src/../../tmp", "out"} {
		w.wantRefused(w.try("exec", box.Name, "--cwd", outside, "--", "pwd"), "outside the workspace")
	}

	got = w.execJSON(box.Name, "git status --short && echo x >/tmp/x && ! touch ~/x && touch made",
		"--sandbox", "read-only")
	if exists(box.Worktree+"/made") || got.Stdout != "?? out\n" || len(got.Denials) != 2 ||
		got.Denials[1].Path != "made" || !got.Denials[1].Suspected {
		t.Errorf("want reads to work, and two suspected denials: %+v", got)
	}

	w.sh(box.Name, "echo ada@example.com > who")
	token := w.foundry("exec", box.Name, "--redact", "--", "cat", "who")
	w.contains("the token", token, "REDACTED_EMAIL_")
	w.equal("the token, turned back", w.foundry("exec", box.Name, "--", "grep", "-c", token, "who"), "1")
}
