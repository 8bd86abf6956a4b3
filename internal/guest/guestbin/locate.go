// Package guestbin finds or builds the program that is the guest and the relay in any Linux container. It knows
// nothing of sandboxes, and starts no program but the Go compiler. It is not an API.
package guestbin

import (
	"bytes"
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"foundry/internal/fault"
	"foundry/state"
)

// Locate returns the path, in cacheDir, of a world-executable static Linux
// relay for arch, as Docker or Go spells it. It takes foundry-relay-linux-<arch>
// from beside the running binary or from ../lib/foundry, else that binary if it
// fits, else it compiles one, and first calls building, which may be nil.
// The file at a returned path never changes.
func Locate(ctx context.Context, arch, cacheDir string, building func()) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if self, err = state.RealPath(self); err != nil {
		return "", err
	}
	return locate(ctx, self, arch, cacheDir, building)
}

func locate(ctx context.Context, self, arch, cacheDir string, building func()) (string, error) {
	arch, machine, err := parseArch(arch)
	if err != nil {
		return "", err
	}
	name := "foundry-relay-linux-" + arch
	dir := filepath.Dir(self)
	packaged := []string{filepath.Join(dir, name), filepath.Join(dir, "..", "lib", "foundry", name)}
	// A packaged one needs a fraction of the memory, but one that an upgrade left behind may not match.
	// Builds from outside a git checkout all have the same version.
	release := releaseOf(self)
	outdated := func(path string) bool { return releaseOf(path) != release || release == "(devel)" && !hasGuest(path) }
	preferred := append(slices.DeleteFunc(slices.Clone(packaged), outdated), self)
	for i, candidate := range slices.Concat(preferred, packaged) {
		if key, ok := fits(candidate, machine); ok && (i < len(preferred) || hasGuest(candidate)) {
			return cached(ctx, cacheDir, name, key, func() ([]byte, error) { return os.ReadFile(candidate) })
		}
	}
	files, err := moduleFiles()
	if err != nil {
		return "", err
	}
	return cached(ctx, cacheDir, name, fmt.Sprint(files), func() ([]byte, error) {
		if building != nil {
			building()
		}
		program, err := compile(ctx, files, arch, cacheDir)
		if err != nil {
			return nil, fault.New(fault.Gateway, "can't build the relay for linux/%s: %w", arch, err).
				Hint("install Go, or put %s beside %s", name, self)
		}
		return program, nil
	})
}

// releaseOf returns the version that go gave a program, or "" if that can't be read.
func releaseOf(path string) string {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return ""
	}
	return info.Main.Version
}

// hasGuest tells a program of today's from one that is only a relay. Even a stripped one names its functions.
func hasGuest(path string) bool {
	program, err := os.ReadFile(path)
	return err == nil && bytes.Contains(program, []byte("foundry/internal/guest.Main"))
}

func parseArch(arch string) (string, elf.Machine, error) {
	switch arch {
	case "amd64", "x86_64":
		return "amd64", elf.EM_X86_64, nil
	case "arm64", "aarch64":
		return "arm64", elf.EM_AARCH64, nil
	}
	return "", 0, fault.New(fault.Gateway, "foundry has no relay for an engine on %q", arch).
		Hint("use an amd64 or arm64 engine")
}

// fits reports whether path is a static program for machine, and returns what
// tells this version of it from others.
func fits(path string, machine elf.Machine) (key string, ok bool) {
	info, err := os.Stat(path)
	if err != nil {
		return "", false
	}
	file, err := elf.Open(path)
	if err != nil {
		return "", false
	}
	dynamic := slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	key = fmt.Sprintln(path, info.Size(), info.ModTime().UnixNano())
	return key, file.Close() == nil && !dynamic && file.Machine == machine
}

func cached(ctx context.Context, dir, name, key string, produce func() ([]byte, error)) (string, error) {
	sum := sha256.Sum256([]byte(key))
	path := filepath.Join(dir, fmt.Sprintf("%s-%x", name, sum[:8]))
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	return path, state.WithLock(ctx, filepath.Join(dir, name+".lock"), nil, func() error {
		if _, err := os.Stat(path); err == nil {
			return nil
		}
		program, err := produce()
		if err != nil {
			return err
		}
		return state.WriteFile(path, program, 0o755)
	})
}
