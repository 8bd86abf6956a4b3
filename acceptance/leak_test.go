//go:build acceptance

package acceptance

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// cleanUp destroys the world's sandboxes, and fails the test if anything stays.
func (w *world) cleanUp() {
	defer func() {
		for _, closer := range slices.Backward(w.closers) {
			closer()
		}
		if !w.t.Failed() {
			check(w.t, os.RemoveAll(w.dir))
			return
		}
		w.t.Logf("the test's files stay in %s", w.dir)
	}()
	if r := w.try("destroy-all", "--yes", "--purge"); r.code != 0 {
		w.t.Errorf("the last cleanup failed: %s", r)
	}
	w.wantNothingLeft()
	// A leak would otherwise break the next test that gets this pool.
	for _, id := range w.owned("container") {
		w.must("docker", "container", "rm", "--force", id)
	}
	for _, id := range w.owned("network") {
		w.must("docker", "network", "rm", id)
	}
}

// wantNothingLeft fails if any part of a sandbox exists.
func (w *world) wantNothingLeft() {
	w.t.Helper()
	for _, kind := range []string{"container", "network", "volume"} {
		if ids := w.owned(kind); len(ids) > 0 {
			w.t.Errorf("left behind: %s %v", kind, ids)
		}
	}
	if paths := append(w.glob("worktrees/*"), w.glob("sandboxes/*")...); len(paths) > 0 {
		w.t.Errorf("left behind: %v", paths)
	}
	if !poll(waitLimit/6, func() bool { return len(w.processes()) == 0 }) {
		w.t.Errorf("left running: %q", w.processes())
	}
	for _, gitDir := range w.glob("repos/*/work.git") {
		if entries := w.glob(filepath.Join("repos", filepath.Base(filepath.Dir(gitDir)), "work.git/worktrees/*")); len(entries) > 0 {
			w.t.Errorf("left behind: %v", entries)
		}
		if branches := w.git("--git-dir", gitDir, "for-each-ref", "refs/heads/foundry/"); branches != "" {
			w.t.Errorf("left behind: branches\n%s", branches)
		}
	}
}

// owned lists the ids of this home's containers, networks or volumes.
func (w *world) owned(kind string) []string {
	w.t.Helper()
	var ids []string
	for _, home := range slices.DeleteFunc([]string{w.home.ID(), w.home.FormerID()}, func(id string) bool { return id == "" }) {
		args := []string{kind, "ls", "--quiet", "--filter", "label=dev.foundry.home=" + home}
		if kind == "container" {
			args = append(args, "--all")
		}
		ids = append(ids, strings.Fields(w.must("docker", args...))...)
	}
	return ids
}

// glob matches paths in the foundry home.
func (w *world) glob(pattern string) []string {
	w.t.Helper()
	paths, err := filepath.Glob(w.home.Path(pattern))
	check(w.t, err)
	return paths
}

// processes lists the host's processes that were given this world's foundry home.
func (w *world) processes() []string {
	w.t.Helper()
	dirs, err := filepath.Glob("/proc/[0-9]*")
	check(w.t, err)
	var found []string
	for _, dir := range dirs {
		cmdline, errArgs := os.ReadFile(dir + "/cmdline")
		environ, errEnv := os.ReadFile(dir + "/environ")
		if errArgs != nil || errEnv != nil {
			continue // it has ended, or is another user's
		}
		if bytes.Contains(append(environ, cmdline...), []byte(w.home)) {
			found = append(found, dir+" "+strings.ReplaceAll(string(cmdline), "\x00", " "))
		}
	}
	return found
}
