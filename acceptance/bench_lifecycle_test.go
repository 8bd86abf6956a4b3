//go:build acceptance

package acceptance

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"foundry/internal/guest"
)

// The benchmarks print rows of the tables in docs/performance.md. `make bench` runs each once.

// timedNew times `new`, and destroys the sandbox off the clock.
func (w *world) timedNew(repo string) contender {
	return contender{"foundry", func() float64 {
		defer w.foundry("destroy", "--purge", "timed")
		return milliseconds(func() { w.foundry("new", repo, "--name", "timed") })
	}}
}

// byHand is what a user would type for a worktree in a container, with no isolation.
func (w *world) byHand(repo string) contender {
	return contender{"`git worktree add`, `docker run -d`", func() float64 {
		var id string
		defer func() {
			w.must("docker", "rm", "--force", id)
			w.git("-C", repo, "worktree", "remove", "--force", w.path("by-hand"))
			w.git("-C", repo, "branch", "-D", "by-hand")
		}()
		return milliseconds(func() {
			w.git("-C", repo, "worktree", "add", "-q", w.path("by-hand"))
			id = w.must("docker", "run", "-d", "-v", w.path("by-hand")+":/workspace", testImage, "sleep", "infinity")
		})
	}}
}

func BenchmarkNew(b *testing.B) {
	w := makeWorld(b)
	small, large := w.generatedRepo("small", 400, 100, 10), w.generatedRepo("large", 11000, 100, 10)
	settings := w.write("devcontainer.json", fmt.Sprintf(`{"image": %q}`, testImage))
	devcontainer := contender{"`devcontainer up`", func() float64 {
		var said string
		defer func() { w.must("docker", "rm", "--force", decode[struct{ ContainerID string }](w, said).ContainerID) }()
		return milliseconds(func() {
			said = w.must(w.tool("devcontainer"), "up", "--workspace-folder", small, "--config", settings)
		})
	}}
	versus("`new`, 400 files", "ms", 31, w.timedNew(small+".git"), devcontainer, w.byHand(small))
	versus("`new`, 11,000 files", "ms", 9, w.timedNew(large+".git"), w.byHand(large))
}

func BenchmarkCommands(b *testing.B) {
	w := makeWorld(b)
	repo := w.generatedRepo("large", 11000, 2000, 10)
	box := w.create(repo+".git", "--name", "box")
	versus("`exec -- true`", "ms", 60, w.timed("foundry", w.bin, "exec", "box", "--", "true"),
		w.timed("`docker exec`", "docker", "exec", box.Container, "true"))

	for _, verb := range []string{"status", "log"} {
		// Timed by the shell on each side, to leave out the cost of exec.
		loop := `began=${EPOCHREALTIME/./}; for i in {1..10}; do git ` + verb + ` >/dev/null; done; ` +
			`echo $((${EPOCHREALTIME/./} - began))`
		versus("`git "+verb+"` inside, 11,000 files", "ms", 15,
			contender{"foundry", func() float64 {
				return w.number(w.foundry("exec", "box", "--", "bash", "-c", loop)) / 1e4
			}},
			contender{"on the host", func() float64 { return w.number(w.in(repo).must("bash", "-c", loop)) / 1e4 }})
	}
}

func BenchmarkRun(b *testing.B) {
	w := makeWorld(b)
	here := w.in(w.generatedRepo("small", 400, 100, 10))
	versus("`run -- true`", "ms", 30, here.timed("foundry", w.bin, "run", "--", "true"),
		here.timed("`srt true`", w.tool("srt"), "true"),
		here.timed("`codex sandbox`", w.tool("codex"), "sandbox", "--", "true"))
}

// fillTo makes sandboxes, each with a changed file, until there are n.
func (w *world) fillTo(repo string, n int) {
	for have := len(w.list()); have < n; have += 5 {
		var commands [][]string
		for range min(5, n-have) {
			commands = append(commands, []string{"new", repo, "--json"})
		}
		for _, r := range w.runTogether(commands...) {
			if r.code != 0 {
				w.t.Fatal(r)
			}
			w.write(decode[sandbox](w, r.stdout).Worktree+"/draft.txt", "unsaved work")
		}
	}
}

func BenchmarkDestroyAll(b *testing.B) {
	w := makeWorld(b)
	repo := w.generatedRepo("small", 400, 100, 10) + ".git"
	file := w.write("compose.yaml",
		fmt.Sprintf("services: {dev: {image: %q, init: true, command: [sleep, infinity]}}", testImage))
	eachProject := func(args ...string) {
		for n := range 20 {
			project := fmt.Sprint("bench-", w.home.ID(), "-", n)
			w.must(w.tool("docker-compose"), append([]string{"-f", file, "-p", project}, args...)...)
		}
	}
	versus("`destroy-all` of 20, work saved", "ms", 3,
		contender{"foundry", func() float64 {
			w.fillTo(repo, 20)
			return milliseconds(func() { w.foundry("destroy-all", "--yes") })
		}},
		contender{"`docker compose down` 20 times", func() float64 {
			eachProject("up", "-d")
			return milliseconds(func() { eachProject("down") })
		}})
}

// printLifecycleTimes prints the times of new, list and destroy as things stand.
func (w *world) printLifecycleTimes(with, repo string) {
	results := inTurn(7,
		w.timed("new", w.bin, "new", repo, "--name", "timed"), w.timed("list", w.bin, "list"),
		w.timed("destroy", w.bin, "destroy", "timed"))
	fmt.Printf("| %s | %s | %s | %s |\n", with, results[0], results[1], results[2])
}

func BenchmarkGrowth(b *testing.B) {
	w := makeWorld(b)
	small := w.generatedRepo("small", 1100, 500, 100) + ".git"
	w.printLifecycleTimes("1,100 files, 500 commits, 100 branches", small)
	w.printLifecycleTimes("11,000 files, 5,000 commits, 1,000 branches",
		w.generatedRepo("large", 11000, 5000, 1000)+".git")
	repo := w.generatedRepo("usual", 400, 100, 10) + ".git"
	for _, n := range []int{10, 100} {
		w.fillTo(repo, n)
		w.printLifecycleTimes(fmt.Sprint("400 files, ", n, " sandboxes present"), repo)
	}
}

// BenchmarkList lists sandboxes in the middle of a day: each has a command, an agent's report, a commit and a changed
// file, and main has moved since. The reports are written here, as 100 real agents would not fit the machine.
func BenchmarkList(b *testing.B) {
	const count = 100
	w := makeWorld(b)
	repo := w.generatedRepo("usual", 400, 100, 10)
	const work = "echo $FOUNDRY_SANDBOX >done; git add done; git commit -qm work; touch draft; exec sleep infinity"
	for batch := range count / 10 {
		w.foundry("new", repo, "--name", fmt.Sprint("box", batch), "--count", "10", "--", "sh", "-ec", work)
	}
	w.git("-C", repo, "commit", "-q", "--allow-empty", "-m", "later")
	for i, box := range w.list() {
		folder := w.home.Sandbox(box.Name)
		report, err := json.Marshal(guest.AgentReport{
			Name: "claude", State: []guest.AgentState{guest.AgentWorking, guest.AgentWaiting, guest.AgentIdle}[i%3],
			Since: time.Now(), Message: strings.Repeat("The tests pass. ", 30), OfCommand: true,
			Boot: w.readFile(filepath.Join(folder, "etc", guest.BootFile)),
		})
		check(b, err)
		w.write(filepath.Join(folder, "guest/home", guest.AgentReportFile), string(report))
	}
	w.eventually("all the work to be listed", func() bool {
		return strings.Count(w.foundry("list"), "dirty,unpushed,behind") == count
	})
	w.contains("the list", w.foundry("list"), "working", "waiting", "idle")
	if rows := strings.Count(w.must("docker", "ps"), "\n"); rows != count {
		b.Fatalf("the engine runs %d containers, and a fair comparison needs just these %d", rows, count)
	}
	versus("`list` of 100", "ms", 30, w.timed("foundry", w.bin, "list"), w.timed("`docker ps`", "docker", "ps"))
}
