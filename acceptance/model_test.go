//go:build acceptance

package acceptance

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// A modelBox is what the model knows of a sandbox.
type modelBox struct {
	status string
	notes  string // the content of its file "notes"
}

// model is what a sequence of commands should leave.
type model struct {
	w     *world
	boxes map[string]*modelBox
	trash map[string][]string // the notes of each name's destroyed sandboxes, oldest first
	edits int
}

func TestRandomCommandsMatchTheModel(t *testing.T) {
	// Each run has a new seed. A failure prints it, and -rapid.seed repeats that run.
	defaults := map[string]string{"rapid.checks": "3", "rapid.nofailfile": "true", "rapid.shrinktime": "20s"}
	for name, value := range defaults {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			check(t, f.Value.Set(value))
		}
	}
	w := newWorld(t)
	w.repo("app")
	commands := 0
	rapid.Check(t, func(r *rapid.T) {
		w.foundry("destroy-all", "--yes", "--purge")
		w.foundry("prune", "--yes", "--trash")
		m := &model{w: w, boxes: map[string]*modelBox{}, trash: map[string][]string{}}
		verbs := rapid.SampledFrom(strings.Fields(`new new edit edit start stop destroy destroy purge restore restore
			kill-gateway prune-stopped destroy-all`))
		names := rapid.SampledFrom([]string{"a", "b"})
		for range 20 {
			m.step(r, verbs.Draw(r, "verb"), names.Draw(r, "name"))
			m.compare(r)
			commands++
		}
	})
	t.Logf("%d commands matched the model", commands)
}

func (m *model) step(r *rapid.T, verb, name string) {
	box := m.boxes[name]
	expect := func(works bool, args ...string) bool {
		if result := m.w.try(args...); (result.code == 0) != works {
			r.Fatalf("want success %t: %s", works, result)
		}
		return works
	}
	toTrash := func(name string) {
		m.trash[name] = append(m.trash[name], m.boxes[name].notes)
		delete(m.boxes, name)
	}
	switch verb {
	case "new":
		if expect(box == nil, "new", "app", "--name", name) {
			m.boxes[name] = &modelBox{status: "running"}
		}
	case "edit":
		m.edits++
		if expect(box != nil, "exec", name, "--", "sh", "-c", fmt.Sprintf("echo %d >>notes", m.edits)) {
			box.status, box.notes = "running", fmt.Sprintf("%s%d\n", box.notes, m.edits)
		}
	case "start", "stop":
		if expect(box != nil, verb, name) {
			box.status = map[string]string{"start": "running", "stop": "stopped"}[verb]
		}
	case "destroy":
		if expect(box != nil, "destroy", name) {
			toTrash(name)
		}
	case "purge":
		expect(true, "destroy", "--force", "--purge", name)
		delete(m.boxes, name)
	case "restore":
		if last := len(m.trash[name]) - 1; expect(box == nil && last >= 0, "restore", name) {
			m.boxes[name], m.trash[name] = &modelBox{"running", m.trash[name][last]}, m.trash[name][:last]
		}
	case "kill-gateway":
		m.w.killGateways()
		for _, box := range m.boxes {
			box.status = strings.Replace(box.status, "running", "degraded", 1)
		}
	case "prune-stopped", "destroy-all":
		expect(true, append(strings.Fields(strings.Replace(verb, "-stopped", " --stopped", 1)), "--yes")...)
		for _, name := range slices.Sorted(maps.Keys(m.boxes)) {
			if verb == "destroy-all" || m.boxes[name].status == "stopped" {
				toTrash(name)
			}
		}
	}
}

// compare holds the model against what foundry lists, what the engine has, and the disk.
func (m *model) compare(r *rapid.T) {
	w := m.w
	var want, got []string
	for name, box := range m.boxes {
		container := map[bool]string{true: "exited", false: "running"}[box.status == "stopped"]
		want = append(want, "list "+name+" "+box.status, "container "+name+" "+container, "network "+name,
			"folder "+name, "notes "+name+" "+box.notes)
		if box.status == "running" {
			want = append(want, "gateway")
		}
	}
	for name, entries := range m.trash {
		want = append(want, slices.Repeat([]string{"trash " + name}, len(entries))...)
	}
	for _, box := range w.list() {
		got = append(got, "list "+box.Name+" "+box.Status)
	}
	for _, entry := range w.trash() {
		got = append(got, "trash "+entry.Name)
	}
	for _, container := range w.engine().owned("container") {
		got = append(got, "container "+container.sandbox+" "+container.state)
	}
	for _, network := range w.engine().owned("network") {
		got = append(got, "network "+network.sandbox)
	}
	got = append(got, slices.Repeat([]string{"gateway"}, len(w.gateways()))...)
	for _, dir := range w.glob("sandboxes/*") {
		got = append(got, "folder "+dir[strings.LastIndex(dir, "/")+1:])
	}
	for _, dir := range w.glob("worktrees/*") {
		notes, err := os.ReadFile(dir + "/notes")
		if err != nil && exists(dir+"/notes") {
			r.Fatal(err)
		}
		got = append(got, "notes "+dir[strings.LastIndex(dir, "/")+1:]+" "+string(notes))
	}
	slices.Sort(want)
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		r.Fatalf("-model +real:\n%s", diff)
	}
}
