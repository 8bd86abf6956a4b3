package editor

import (
	"os"
	"path/filepath"
	"testing"

	"foundry/internal/backend"
)

func TestOnlyALocalEngineCanBeAttachedTo(t *testing.T) {
	for host, want := range map[string]bool{"unix:///docker.sock": true, "ssh://big": false, "tcp://big:2376": false} {
		if engine := (backend.Endpoint{Host: host}); Code.CanAttach(engine) != want || Zed.CanAttach(engine) {
			t.Errorf("%s: want %v for VS Code, and never for Zed", host, want)
		}
	}
}

func TestEachEditorGetsAnSSHAddressOfItsOwnKind(t *testing.T) {
	path := filepath.Join(t.TempDir(), "editor")
	if err := os.WriteFile(path, []byte("#!/bin/sh\nprintf %s \"$*\" >\"$0.args\"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	for kind, want := range map[Kind]string{
		Code: "--folder-uri vscode-remote://ssh-remote+box.foundry/workspace/a%20b",
		Zed:  "ssh://box.foundry/workspace/a%20b",
	} {
		if err := (Program{kind, path}).OpenOverSSH(t.Context(), "box.foundry", "/workspace/a b"); err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(path + ".args"); string(got) != want {
			t.Errorf("%s got %q, %v", kind, got, err)
		}
	}
}
