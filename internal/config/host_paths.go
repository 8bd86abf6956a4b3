package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"foundry/internal/fault"
	"foundry/internal/hostpath"
	"foundry/state"
)

// hostPaths makes one setting's host paths absolute, and remembers them for trust.
type hostPaths struct {
	// Relative paths start at folder, which is a package below dir, or "".
	dir, folder, home string
	// paths are absolute. Trust covers where each leads.
	paths []string
	// files are relative to dir. Trust covers their content.
	files []string
	// err counts only if the setting applies: one that waits for trust causes no error.
	err error
}

// absolute returns name as an absolute path.
func (h *hostPaths) absolute(name string) string {
	if isRelative(name) {
		h.dependOn(name)
		if h.dir == "" {
			h.err = fault.New(fault.Config, "%q is relative to a checkout, and the source is not one", name).
				Hint("clone the repository, and give foundry the path of the clone")
			return name
		}
	}
	dir, err := filepath.Abs(filepath.Join(h.dir, h.folder))
	h.err = errors.Join(h.err, err)
	name = hostpath.Base{Dir: dir, Home: h.home}.Abs(name)
	h.paths = append(h.paths, name)
	return name
}

func isRelative(name string) bool {
	return !filepath.IsAbs(name) && name != "~" && !strings.HasPrefix(name, "~/")
}

// dependOn ties trust to the repository's file of that name, if there is one.
func (h *hostPaths) dependOn(name string) {
	if name = below(h.folder, name); filepath.IsLocal(name) && !strings.ContainsAny(name, "\x00\n") {
		h.files = append(h.files, path.Clean(name))
	}
}

// fingerprint describes all that the setting refers to. The checkout's copy of
// a file counts beside the commit's, since that is the one the host would run.
func (h *hostPaths) fingerprint(readBase func(string) ([]byte, error)) ([]byte, error) {
	var out []byte
	for _, name := range h.paths {
		out = fmt.Appendf(out, "path %q\n", leadsTo(name))
	}
	for _, name := range h.files {
		if readBase != nil {
			data, err := readBase(name)
			if err != nil && !isAbsent(err) {
				return nil, err
			}
			out = fmt.Appendf(out, "base %q %t %x\n", name, err == nil, sha256.Sum256(data))
		}
		if h.dir != "" {
			file := leadsTo(filepath.Join(h.dir, name))
			sum, err := hashFileIn(leadsTo(h.dir), file)
			if err != nil {
				return nil, err
			}
			out = fmt.Appendf(out, "checkout %q %x\n", file, sum)
		}
	}
	return out, nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EISDIR) ||
		errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

// leadsTo resolves symlinks. A path that can't be opened gives "", which is hashed like any other result.
func leadsTo(name string) string {
	resolved, err := filepath.EvalSymlinks(name)
	if err != nil {
		return ""
	}
	return resolved
}

// hashFileIn returns nil for anything but a regular file in dir. A repository's
// symlink could otherwise make foundry read any of the host's files, without end.
func hashFileIn(dir, name string) ([]byte, error) {
	if name == "" || !state.Within(name, dir) {
		return nil, nil
	}
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hash.Sum(nil), errors.Join(err, file.Close())
}
