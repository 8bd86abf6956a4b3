package guest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"foundry/internal/proctree"
)

// checkMounts finds out what an engine doesn't say: it mounts a folder that it can't see as an empty one, it may drop
// a mount that lies in another, and a disk that ignores case may lead past a mount.
func checkMounts(want Mounts) error {
	const longest = 4 << 10
	for file, content := range want.Contents {
		if text, _ := readStart(file, longest); text != content {
			return ErrUnseen
		}
	}
	link, _ := readStart(want.GitFile, longest)
	if _, err := os.Lstat(want.Present); err != nil || link == "" && want.GitFile != "" {
		return ErrUnseen
	}
	for _, dir := range want.Writable {
		if unix.Access(dir, unix.W_OK) != nil {
			return ErrUnwritable
		}
	}
	if want.GitFile == "" {
		return nil
	}
	if link != want.GitLink || canWrite(want.GitFile) {
		return ErrExposed
	}
	// A file of the repository's may have this name too, and does no harm.
	upper := filepath.Join(filepath.Dir(want.GitFile), strings.ToUpper(filepath.Base(want.GitFile)))
	link, _ = readStart(upper, longest)
	if strings.HasPrefix(link, "gitdir:") && (link != want.GitLink || canWrite(upper)) {
		return ErrExposed
	}
	return nil
}

// canWrite opens the file, since a shared folder's modes need not tell.
func canWrite(path string) bool {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK, 0)
	closeFiles(file)
	return err == nil
}

func checkPrivileges(statusFile string) error {
	status, err := readStart(statusFile, maxData)
	effective, bounding := valueOf(status, "CapEff:"), valueOf(status, "CapBnd:")
	locked := valueOf(status, "NoNewPrivs:")
	if locked == "" && valueOf(status, "Seccomp:") != "" {
		// gVisor leaves that line out.
		if set, err := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); err == nil {
			locked = strconv.Itoa(set)
		}
	}
	switch {
	case err != nil:
		return err
	case effective == "" || bounding == "" || locked == "":
		return errors.New("the kernel doesn't say what privileges it has")
	case strings.Trim(effective+bounding, "0") != "":
		return errors.New("it has capabilities")
	case locked != "1":
		return errors.New("it can gain privileges")
	}
	return nil
}

func checkReadOnly(mountsFile string, paths []string) error {
	mounts, err := readStart(mountsFile, maxMessage)
	// A later mount hides an earlier one at the same place.
	readOnly := map[string]bool{}
	for line := range strings.Lines(mounts) {
		if fields := strings.Fields(line); len(fields) > 3 {
			readOnly[fields[1]] = strings.HasPrefix(fields[3]+",", "ro,")
		}
	}
	for _, path := range paths {
		if err == nil && !readOnly[path] {
			err = fmt.Errorf("%s is not mounted read-only", path)
		}
	}
	return err
}

func checkWritable(dirs []string) error {
	for _, dir := range dirs {
		file, err := os.CreateTemp(dir, ".foundry-doctor-")
		if err == nil {
			_, err = file.WriteString("x\n")
			err = errors.Join(err, file.Close(), os.Remove(file.Name()))
		}
		if err != nil {
			return fmt.Errorf("%s can't be written: %w", dir, err)
		}
	}
	return nil
}

func findSocket(paths []string) (string, error) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode()&fs.ModeSocket != 0 {
			return path, nil
		}
	}
	return "", nil
}

func chown(in chownRequest) error {
	for _, dir := range in.Dirs {
		var stat unix.Stat_t
		err := unix.Lstat(dir, &stat)
		if err == nil && int(stat.Uid) == os.Getuid() {
			err = unix.Lchown(dir, in.UID, in.GID)
		}
		if err != nil {
			return fmt.Errorf("chown %s: %w", dir, err)
		}
	}
	return nil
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
	_, noZones := os.Stat(filepath.Join(root, "usr/share/zoneinfo/Europe/Paris"))
	image.HasZones = noZones == nil
	bundles := []string{"etc/ssl/certs/ca-certificates.crt", "etc/pki/tls/certs/ca-bundle.crt", "etc/ssl/cert.pem"}
	for _, file := range bundles {
		resolved, _ := filepath.EvalSymlinks(filepath.Join(root, file))
		image.CABundle = cmp.Or(image.CABundle, resolved)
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
