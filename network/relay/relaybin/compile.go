package relaybin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"foundry/internal/hostprogram"
	"foundry/network/relay"
)

// With its sums at hand, go asks no server about a module that it has cached.
const (
	goMod = "module foundry\n\ngo 1.23\n\nrequire github.com/hashicorp/yamux v0.1.2\n"
	goSum = `github.com/hashicorp/yamux v0.1.2 h1:XtB8kyFOyHXYVFnwT5C3+Bdo8gArse7j2AQ0DA0Uey8=
github.com/hashicorp/yamux v0.1.2/go.mod h1:C+zze2n6e/7wshOZep2A70/aQU6QBRWJO/G6FT1wIns=
`
	mainFile = `package main

import (
	"log"
	"os"

	"foundry/relay"
)

func main() {
	if err := relay.Main(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}
`
)

type sourceFile struct{ path, text string }

func moduleFiles() ([]sourceFile, error) {
	files := []sourceFile{{"go.mod", goMod}, {"go.sum", goSum}, {"main.go", mainFile}}
	entries, err := fs.ReadDir(relay.Source(), ".")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		text, err := fs.ReadFile(relay.Source(), entry.Name())
		if err != nil {
			return nil, err
		}
		files = append(files, sourceFile{filepath.Join("relay", entry.Name()), string(text)})
	}
	return files, nil
}

func compile(ctx context.Context, files []sourceFile, arch, cacheDir string) (program []byte, err error) {
	// The caller's lock makes this folder ours, so what a killed build left is reused and then removed.
	dir := filepath.Join(cacheDir, "build-"+arch)
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := os.MkdirAll(filepath.Join(dir, "relay"), 0o700); err != nil {
		return nil, err
	}
	for _, file := range files {
		if err := os.WriteFile(filepath.Join(dir, file.path), []byte(file.text), 0o600); err != nil {
			return nil, err
		}
	}
	compiler := "go"
	if _, err := hostprogram.LookPath(compiler); errors.Is(err, exec.ErrNotFound) {
		// Cron and sudo leave Go's standard place out of PATH.
		if path, err := hostprogram.LookPath("/usr/local/go/bin/go"); err == nil {
			compiler = path
		}
	}
	cmd := hostprogram.Command(ctx, os.Environ(), compiler,
		"build", "-buildvcs=false", "-ldflags=-s -w", "-o", "program", ".")
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch, "GOFLAGS=-mod=mod", "GOWORK=off", "GO111MODULE=on")
	if _, err := os.UserCacheDir(); err != nil && os.Getenv("GOCACHE") == "" {
		cmd.Env = append(cmd.Env, "GOCACHE="+filepath.Join(dir, ".cache"))
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, bytes.TrimSpace(output))
	}
	return os.ReadFile(filepath.Clean(filepath.Join(dir, "program")))
}
