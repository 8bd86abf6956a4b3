package guest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"foundry/internal/proctree"
)

func (s *server) status(none) (Status, error) {
	pids, err := proctree.List()
	return Status{Processes: commandLines(pids), MemoryKills: s.memoryKills()}, err
}

// commandLines returns how each process's command line begins, less those of other users and those that have ended.
func commandLines(pids []int) (lines [][]string) {
	const longest = 128
	for _, pid := range pids {
		if syscall.Kill(pid, 0) != nil {
			continue
		}
		// One that can't be read has just ended.
		if text, _ := readStart(fmt.Sprintf("/proc/%d/cmdline", pid), longest); text != "" {
			lines = append(lines, strings.Split(strings.TrimSuffix(text, "\x00"), "\x00"))
		}
	}
	return lines
}

// memoryKills reads the count from cgroup v2 or v1. It is zero where there is none.
func (s *server) memoryKills() (kills int) {
	for _, file := range []string{"memory.events", "memory/memory.oom_control"} {
		text, _ := readStart(filepath.Join(s.cgroup, file), 4<<10)
		if count, err := strconv.Atoi(valueOf(text, "oom_kill")); err == nil {
			kills = count
		}
	}
	return kills
}

// valueOf returns the word after key in a file of the kernel's, which has a key at the start of each line.
func valueOf(text, key string) string {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == key {
			return fields[1]
		}
	}
	return ""
}

func inspectImage(root string, env []string) (Image, error) {
	path := proctree.Getenv(env, "PATH")
	find := func(name string) string {
		found, _ := proctree.LookPath(name, path, root)
		return found
	}
	image := Image{Path: path, Sh: find("sh"), Bash: find("bash"), Git: find("git"), GitLFS: find("git-lfs")}
	bundles := []string{"etc/ssl/certs/ca-certificates.crt", "etc/pki/tls/certs/ca-bundle.crt", "etc/ssl/cert.pem"}
	for _, file := range bundles {
		real, _ := filepath.EvalSymlinks(filepath.Join(root, file))
		image.CABundle = cmp.Or(image.CABundle, real)
	}
	const longest = 512 << 10
	for file, text := range map[string]*string{"etc/passwd": &image.Passwd, "etc/group": &image.Group} {
		var err error
		*text, err = readStart(filepath.Join(root, file), longest+1)
		if len(*text) > longest {
			return Image{}, fmt.Errorf("its /%s is longer than %d bytes", file, longest)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return Image{}, err
		}
	}
	return image, nil
}
