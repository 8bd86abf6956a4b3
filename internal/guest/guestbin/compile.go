package guestbin

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"

	"foundry/internal/fileops"
	"foundry/internal/gitindex"
	"foundry/internal/guest"
	"foundry/internal/hostprogram"
	"foundry/internal/proctree"
	"foundry/internal/safefs"
	"foundry/internal/snapshot"
	"foundry/internal/sudo"
	"foundry/network/relay"
)

// With its sums at hand, go asks no server about a module that it has cached.
const (
	goMod = `module foundry
go 1.26.0
require (
	github.com/bmatcuk/doublestar/v4 v4.10.7
	github.com/hashicorp/yamux v0.1.2
	github.com/kr/fs v0.1.0 // indirect
	github.com/pkg/sftp v1.13.12
	golang.org/x/crypto v0.61.0
	golang.org/x/sync v0.25.0
	golang.org/x/sys v0.51.0
)
`
	goSum = `github.com/bmatcuk/doublestar/v4 v4.10.7 h1:zcFCzVP2tosKRCXLXISX2dQ9YWXAvB3u7bhc1CDLc64=
github.com/bmatcuk/doublestar/v4 v4.10.7/go.mod h1:xBQ8jztBU6kakFMg+8WGxn0c6z1fTSPVIjEY1Wr7jzc=
github.com/hashicorp/yamux v0.1.2 h1:XtB8kyFOyHXYVFnwT5C3+Bdo8gArse7j2AQ0DA0Uey8=
github.com/hashicorp/yamux v0.1.2/go.mod h1:C+zze2n6e/7wshOZep2A70/aQU6QBRWJO/G6FT1wIns=
github.com/kr/fs v0.1.0 h1:Jskdu9ieNAYnjxsi0LbQp1ulIKZV1LAFgK1tWhpZgl8=
github.com/kr/fs v0.1.0/go.mod h1:FFnZGqtBN9Gxj7eW1uZ42v5BccTP0vu6NEaFoC2HwRg=
github.com/pkg/sftp v1.13.12 h1:Myhzy/ZzLPnCtE2F2WtDHsgs8RfgMnH2gfbHuCJhkMU=
github.com/pkg/sftp v1.13.12/go.mod h1:uNkH9roSXglNJqM+glJJi+TQXQUm0fXFWqCFmT8hsN0=
golang.org/x/crypto v0.61.0 h1:+NM0C+V6ik1W6g+IfnOCluS/oMe9xRcsUPWL5QRmLqU=
golang.org/x/crypto v0.61.0/go.mod h1:TGXmdml0XUWQoOrnHpTCpkjJrNiVRC+uPNmK7V7E5Zs=
golang.org/x/sync v0.25.0 h1:dJnifr0nMV8/SBnBvdo4eSGGnrc3O4FFx6IqvtLcmRs=
golang.org/x/sync v0.25.0/go.mod h1:sUUOizhqBxiL6pEWpqNLUiaJn1ShEbZ6BBqskPbjZm0=
golang.org/x/sys v0.51.0 h1:GiQbI5SIsPK6ijvHbEJTccHfVpu1NeUOzk2I0ojkU/s=
golang.org/x/sys v0.51.0/go.mod h1:hNLxWAXmnKAxqDtdwIYC4bM9oQPEecfsnNMuSxOs3og=
`
	mainFile = `package main

import (
	"log"
	"os"

	"foundry/internal/guest"
)

func main() {
	if code, named := guest.RunNamed(os.Args); named {
		os.Exit(code)
	}
	if err := guest.Main(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}
`
)

// moduleFiles returns the text of each file that the program is compiled from, by its path.
func moduleFiles() (map[string]string, error) {
	files := map[string]string{"go.mod": goMod, "go.sum": goSum, "main.go": mainFile}
	packages := map[string]embed.FS{
		"internal/guest": guest.Source, "internal/proctree": proctree.Source, "network/relay": relay.Source,
		"internal/sudo": sudo.Source, "internal/fileops": fileops.Source, "internal/snapshot": snapshot.Source,
		"internal/gitindex": gitindex.Source, "internal/safefs": safefs.Source,
	}
	for dir, source := range packages {
		entries, err := source.ReadDir(".")
		for _, entry := range entries {
			text, unread := source.ReadFile(entry.Name())
			files[filepath.Join(dir, entry.Name())], err = string(text), errors.Join(err, unread)
		}
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

func compile(ctx context.Context, files map[string]string, arch, cacheDir string) (program []byte, err error) {
	// The caller's lock makes this folder ours, so what a killed build left is reused and then removed.
	dir := filepath.Join(cacheDir, "build-"+arch)
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	for name, text := range files {
		path := filepath.Join(dir, name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
		if err != nil {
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
	args := slices.Concat([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", "program"}, ownCompilerFlags())
	cmd := hostprogram.Command(ctx, os.Environ(), compiler, append(args, ".")...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(),
		"CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch, "GOFLAGS=-mod=mod", "GOWORK=off", "GO111MODULE=on")
	if _, err := os.UserCacheDir(); err != nil && os.Getenv("GOCACHE") == "" {
		cmd.Env = append(cmd.Env, "GOCACHE="+filepath.Join(dir, ".cache"))
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, bytes.TrimSpace(output))
	}
	return os.ReadFile(filepath.Clean(filepath.Join(dir, "program")))
}

// ownCompilerFlags are those of the running binary, with which Go finds most of the standard library in its cache.
func ownCompilerFlags() (flags []string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "-trimpath" || setting.Key == "-gcflags" {
				flags = append(flags, setting.Key+"="+setting.Value)
			}
		}
	}
	return flags
}
