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
	if *noEngine {
		return
	}
	if r := w.try("destroy-all", "--yes", "--purge"); r.code != 0 {
		w.t.Errorf("the last cleanup failed: %s", r)
	}
	w.wantNothingLeft()
	if !w.t.Failed() {
		return
	}
	// A leak would otherwise break the next test that gets this pool.
	for _, container := range w.engine().owned("container") {
		w.engine().remove(container.id)
	}
	w.engine().removeNetworks()
}

// wantNothingLeft fails if any part of a sandbox exists.
func (w *world) wantNothingLeft() {
	w.t.Helper()
	for _, kind := range []string{"container", "network", "volume"} {
		if left := w.engine().owned(kind); len(left) > 0 {
			w.t.Errorf("left behind: %s %v", kind, left)
		}
	}
	if paths := append(w.glob("worktrees/*"), w.glob("sandboxes/*")...); len(paths) > 0 {
		w.t.Errorf("left behind: %v", paths)
	}
	if !poll(waitLimit/6, func() bool { return len(w.processes()) == 0 }) {
		w.t.Errorf("left running: %q", w.processes())
	}
	for _, gitDir := range w.glob("repos/*/work.git") {
		mirror := filepath.Base(filepath.Dir(gitDir))
		if entries := w.glob(filepath.Join("repos", mirror, "work.git/worktrees/*")); len(entries) > 0 {
			w.t.Errorf("left behind: %v", entries)
		}
		if branches := w.git("--git-dir", gitDir, "for-each-ref", "refs/heads/foundry/"); branches != "" {
			w.t.Errorf("left behind: branches\n%s", branches)
		}
	}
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
