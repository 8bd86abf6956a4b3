package hostprogram

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"foundry/state"
)

func TestNoProgramComesFromAWritableFolder(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	t.Chdir(top)
	for _, dir := range []string{"project/.venv/bin", "foundry/worktrees/box", "relative", "elsewhere", "own"} {
		check(t, os.MkdirAll(dir, 0o755))
		check(t, os.WriteFile(dir+"/tool", []byte("#!/bin/sh\necho "+dir+" $PATH"), 0o755))
	}
	check(t, errors.Join(os.Symlink("project/.venv/bin", "into"), os.Symlink("../elsewhere", "project/out")))
	t.Setenv("FOUNDRY_HOME", top+"/foundry")
	const path = "relative::@/foundry/worktrees/box:@/project/.venv/bin:@/into:@/project/out:@/own"
	t.Setenv("PATH", strings.ReplaceAll(path, "@", top))
	ran := func() string {
		out, err := Command(t.Context(), os.Environ(), "tool").Output()
		check(t, err)
		return strings.TrimSpace(string(out))
	}
	if got := ran(); !strings.HasPrefix(got, "project/.venv/bin ") {
		t.Errorf("before the project was writable, ran %q", got)
	}
	check(t, MarkWritable(t.Context(), state.Home(top+"/foundry"), nil, "project"))
	if got, want := ran(), "own "+top+"/own"; got != want {
		t.Errorf("ran %q, want %q", got, want)
	}
	check(t, os.Remove("own/tool"))
	if err := Command(t.Context(), nil, "tool").Run(); !errors.Is(err, exec.ErrNotFound) ||
		!strings.Contains(err.Error(), recordFile) {
		t.Errorf("with no trusted copy, got %v", err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
