//go:build acceptance

package acceptance

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The exit codes of a command that a signal has reached.
const (
	killed      = -1
	interrupted = 130
)

// A crashFixture is a running sandbox "box" with every kind of work, on which commands are cut short.
type crashFixture struct {
	*world
	source string // the user's checkout
	work   string // the fingerprint that box must have
	edits  int
	when   string // what has just happened, for messages
	// recovered counts the interrupted commands that a next command has finished or undone.
	recovered int
	// awaitEngine, if set, waits for what Docker finishes late. Without it, that may take a prune.
	awaitEngine func()
}

func newCrashFixture(w *world, duringRebase bool) *crashFixture {
	fixture := &crashFixture{world: w, source: w.repo("app")}
	w.create(fixture.source, "--name", "box")
	script := everyKindOfWork
	if !duringRebase {
		script = strings.Replace(script, "git rebase side", "true", 1)
	}
	fixture.work = w.sh("box", script+fingerprint)
	return fixture
}

// A crashCase is a command to cut short.
type crashCase struct {
	command      string
	duringRebase bool // its steps are tested with a rebase under way
	alsoCtrlC    bool // and with Ctrl-C as well as SIGKILL
	// prepare gets from a running box to where the command applies. verify is given the sandboxes
	// that the next command lists, and gets back to a running box.
	prepare func(*crashFixture) (args []string, verify func(r result, listed []string))
}

func crashCases() []crashCase {
	return []crashCase{
		{"new", false, false, (*crashFixture).prepareNew},
		{"start", true, false, lifecycleCase("stop", "start")},
		{"stop", true, false, lifecycleCase("", "stop")},
		{"destroy", true, true, lifecycleCase("", "destroy")},
		{"restore", true, true, lifecycleCase("destroy", "restore")},
		{"checkpoint", true, true, (*crashFixture).prepareCheckpoint},
		{"rewind", false, true, (*crashFixture).prepareRewind},
		{"fork", false, true, (*crashFixture).prepareFork},
		{"rebuild", true, false, (*crashFixture).prepareRebuild},
		{"merge", false, true, (*crashFixture).prepareMerge},
	}
}

// crashAndCheck has runAndInterrupt run the command, and then checks that no work is lost and nothing is half made.
func (c *crashFixture) crashAndCheck(command crashCase, when string, runAndInterrupt func(args []string) result) {
	c.t.Helper()
	c.when = command.command + ", after " + when
	args, verify := command.prepare(c)
	r := runAndInterrupt(args)
	if r.code != 0 && r.code != killed && r.code != interrupted {
		c.t.Fatalf("%s: %s", c.when, r)
	}
	if c.awaitEngine != nil {
		c.awaitEngine()
	}
	unfinished := c.glob("intents/*.json")
	next := c.try("list", "--quiet")
	switch {
	case next.code != 0 || len(c.glob("intents/*.json")) > 0:
		c.t.Fatalf("%s: the next command did not finish or undo it: %s", c.when, next)
	case r.code != killed && (len(unfinished) > 0 || strings.Contains(next.stderr, "interrupted")):
		c.t.Fatalf("%s: it exited, and left something to the next command: %s\n%s", c.when, r, next)
	case len(unfinished) > 0 && !strings.Contains(next.stderr, command.command):
		c.t.Fatalf("%s: the next command did not say what it did: %s", c.when, next)
	}
	c.recovered += len(unfinished)
	verify(r, strings.Fields(next.stdout))
	if c.awaitEngine == nil && r.code == killed &&
		len(c.engine().owned("container"))+len(c.engine().owned("network")) > 2 {
		c.foundry("prune", "--yes")
	}
	c.wantRunningSandboxes(1, c.when)
	if c.t.Failed() {
		c.t.Fatalf("%s: %s", c.when, r)
	}
}

// runIn runs a script in a sandbox, which it starts if need be.
func (c *crashFixture) runIn(name, script string) string {
	c.t.Helper()
	var r result
	// A request of the killed command may still be on its way through Docker.
	poll(waitLimit, func() bool {
		r = c.try("exec", name, "--", "sh", "-ec", script)
		return r.code == 0 || c.awaitEngine != nil
	})
	if r.code != 0 {
		c.t.Fatalf("%s: %s", c.when, r)
	}
	return strings.TrimSpace(r.stdout)
}

func (c *crashFixture) wantWork() { c.equal("the work", c.runIn("box", fingerprint), c.work) }

// edit commits a change to many files, and leaves one more uncommitted.
func (c *crashFixture) edit() {
	c.edits++
	c.work = c.runIn("box", fmt.Sprintf(`rm -rf many; mkdir many; for n in $(seq 30); do echo %d >many/$((n + %d)); done
		git add many; git commit -qm edit many; echo %[1]d >draft`, c.edits, c.edits%2*10)+fingerprint)
}

// wantRunningSandboxes fails unless there are just the parts of n running sandboxes.
func (w *world) wantRunningSandboxes(n int, when string) {
	w.t.Helper()
	folders := 2 * n
	if *onCluster {
		folders = n
	}
	if files := append(w.glob("sandboxes/*"), w.glob("worktrees/*")...); len(files) != folders {
		w.t.Fatalf("%s: there are the folders %q", when, files)
	}
	var counts []int
	exact := poll(waitLimit, func() bool {
		worktrees := w.glob("repos/*/work.git/worktrees/*")
		containers, networks := w.engine().owned("container"), w.engine().owned("network")
		counts = []int{len(containers), len(networks), len(w.gateways()), len(worktrees)}
		return slices.Min(counts) == n && slices.Max(counts) == n
	})
	if !exact {
		w.t.Fatalf("%s: there are %v containers, networks, gateways and worktrees; want %d of each", when, counts, n)
	}
}

// lifecycleCase runs command on box, after the command before if there is one.
func lifecycleCase(before, command string) func(*crashFixture) ([]string, func(result, []string)) {
	return func(c *crashFixture) ([]string, func(result, []string)) {
		if before != "" {
			c.foundry(before, "box")
		}
		return []string{command, "box"}, func(r result, listed []string) {
			if r.code == 0 && (len(listed) == 0) != (command == "destroy") {
				c.t.Errorf("it succeeded, and the sandboxes are %q", listed)
			}
			if len(listed) == 0 {
				c.foundry("restore", "box")
			}
			c.wantWork()
		}
	}
}

// verifyOther checks a command that makes the sandbox "other".
func (c *crashFixture) verifyOther(wantWhole func()) func(result, []string) {
	return func(r result, listed []string) {
		if slices.Contains(listed, "other") {
			wantWhole()
			c.foundry("destroy", "--purge", "other")
		} else if r.code == 0 {
			c.t.Errorf("it succeeded, and the sandboxes are %q", listed)
		}
		c.wantWork()
	}
}

func (c *crashFixture) prepareNew() ([]string, func(result, []string)) {
	return []string{"new", c.source, "feature", "--name", "other"}, c.verifyOther(func() {
		files := c.runIn("other", "git status --porcelain; cat README.md src/app.txt")
		c.equal("the new files", files, "hello\napp")
	})
}

func (c *crashFixture) prepareFork() ([]string, func(result, []string)) {
	ownBranch := regexp.MustCompile(`(?m)^(On branch .*|.*refs/heads/foundry/other)\n`)
	return []string{"fork", "box", "--name", "other"}, c.verifyOther(func() {
		forked := c.runIn("other", fingerprint)
		c.equal("the fork", ownBranch.ReplaceAllString(forked, ""), ownBranch.ReplaceAllString(c.work, ""))
	})
}

func (c *crashFixture) checkpoints() (labels []string) {
	listing := c.foundry("checkpoint", "box", "--list", "--json")
	for _, found := range decode[[]struct{ Label, Kind string }](c.world, listing) {
		if found.Kind != "auto" {
			labels = append(labels, found.Label)
		}
	}
	return labels
}

func (c *crashFixture) deleteCheckpoints() {
	for _, label := range c.checkpoints() {
		c.foundry("checkpoint", "box", label, "--delete")
	}
}

func (c *crashFixture) prepareCheckpoint() ([]string, func(result, []string)) {
	return []string{"checkpoint", "box", "saved"}, func(r result, _ []string) {
		c.wantWork()
		if slices.Contains(c.checkpoints(), "saved") {
			c.runIn("box", "rm -f README.md run.sh; git stash clear")
			c.foundry("rewind", "box", "saved")
			c.wantWork()
			c.deleteCheckpoints()
		} else if r.code == 0 {
			c.t.Error("it succeeded, and there is no checkpoint")
		}
	}
}

func (c *crashFixture) prepareRewind() ([]string, func(result, []string)) {
	c.foundry("checkpoint", "box", "earlier")
	earlier := c.work
	c.edit()
	return []string{"rewind", "box", "earlier"}, func(r result, _ []string) {
		now, labels := c.runIn("box", fingerprint), c.checkpoints()
		onHost := c.git("-C", c.home.Worktree("box"), "rev-parse", "HEAD", "HEAD^{tree}")
		c.contains("the sandbox", now, "\n"+strings.Fields(onHost)[0]+"\n")
		c.equal("the host's index", c.git("-C", c.home.Worktree("box"), "write-tree"), strings.Fields(onHost)[1])
		if now == earlier && len(labels) == 2 {
			c.foundry("rewind", "box", labels[1]) // what it replaced must not be lost
			now = c.runIn("box", fingerprint)
		} else if r.code == 0 {
			c.t.Errorf("it succeeded, and did not rewind; the checkpoints are %q", labels)
		}
		c.equal("the work", now, c.work)
		c.deleteCheckpoints()
	}
}

// prepareRebuild has a set-up that takes work away, and brings it back only in its second command.
func (c *crashFixture) prepareRebuild() ([]string, func(result, []string)) {
	c.configure("setup: [mv README.md /tmp, mv /tmp/README.md .]")
	c.edits++
	return []string{"rebuild", "box", "--env", fmt.Sprint("NTH=", c.edits)}, func(r result, _ []string) {
		c.configure("")
		c.wantWork()
		rebuilt := c.runIn("box", "echo $NTH") == fmt.Sprint(c.edits)
		recorded := strings.Contains(c.readFile(c.home.Sandbox("box")+"/state.json"), fmt.Sprintf(`"NTH=%d"`, c.edits))
		if rebuilt != recorded || r.code == 0 && !rebuilt {
			c.t.Errorf("whether the container is the new one is %v, and whether the record is, %v", rebuilt, recorded)
		}
		c.deleteCheckpoints()
	}
}

func (c *crashFixture) prepareMerge() ([]string, func(result, []string)) {
	c.edit()
	checkout := c.in(c.source)
	describe := func() string {
		return checkout.must("sh", "-ec", `git status --porcelain; cat mine
			ls .git | grep -e MERGE_HEAD -e .lock || :`)
	}
	// The user has a commit that the sandbox lacks, and an edit.
	before := checkout.must("sh", "-ec", fmt.Sprintf(`echo %d >mine; git add mine; git commit -qm mine
		echo edited >>mine; git rev-parse HEAD`, c.edits))
	want := describe()
	c.cwd = c.source
	return []string{"merge", "box"}, func(r result, _ []string) {
		c.cwd = c.dir
		c.equal("the user's checkout", describe(), want)
		if parents := strings.Fields(checkout.git("log", "-1", "--format=%H %P")); parents[0] != before {
			tip := c.runIn("box", "git rev-parse HEAD")
			c.equal("the merge's parents", strings.Join(parents[1:], " "), before+" "+tip)
		} else if r.code == 0 {
			c.t.Error("it succeeded, and did not merge")
		}
		c.wantWork()
	}
}
