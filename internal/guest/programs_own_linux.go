package guest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"foundry/internal/proctree"
)

// own returns the program that the PATH has after the guest's link, or "". One that comes before the link may be
// a wrapper that has just called it.
func (p addedProgram) own() (file string) {
	passed := false
	for _, dir := range filepath.SplitList(p.path) {
		switch found, err := proctree.LookPath(p.name, dir, "."); {
		case err != nil:
		case sameFile(found, p.self):
			file, passed = "", true
		case passed:
			return found
		case file == "":
			file = found
		}
	}
	return file
}

func sameFile(one, other string) bool {
	a, errA := os.Stat(one)
	b, errB := os.Stat(other)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

// whyUnfit returns "" if the image's own program will do.
func (p addedProgram) whyUnfit(own string) string {
	switch pin := p.Pinned[p.name]; {
	case own == "":
		return "the image has no " + p.name
	case pin != "" && p.versionOf(own) != pin:
		return fmt.Sprintf("the image's %s is not the pinned version %s", p.name, pin)
	case p.name == "gh":
		// One that names no version is somebody's own build or wrapper.
		if version := p.versionOf(own); version != "" && slices.Compare(numbersOf(version), numbersOf(OldestGH)) < 0 {
			return fmt.Sprintf("the image's gh %s is too old for GitHub", version)
		}
	}
	return ""
}

// versionOf asks a program for its version, once for as long as its file stays the same. It is "" if there is none.
func (p addedProgram) versionOf(file string) string {
	var stat syscall.Stat_t
	if syscall.Stat(file, &stat) != nil {
		return ""
	}
	note := filepath.Join(p.notes, fmt.Sprintf("%s-%d-%d-%d", p.name, stat.Ino, stat.Size, stat.Mtim.Nano()))
	// The newline shows that the note is whole.
	if text, _ := readStart(note, 256); strings.HasSuffix(text, "\n") {
		return strings.TrimSpace(text)
	}
	output, err := outputOf(30*time.Second, file, "--version")
	version := ""
	for word := range strings.FieldsSeq(output) {
		if word = strings.TrimPrefix(word, "v"); version == "" && len(numbersOf(word)) == 3 {
			version = word
		}
	}
	if err == nil && os.MkdirAll(p.notes, 0o777) == nil {
		_ = os.WriteFile(note, []byte(version+"\n"), 0o666) // Without the note, it is asked again.
	}
	return version
}

// outputOf runs the program at the path args[0], and returns the start of what it prints within timeout.
func outputOf(timeout time.Duration, args ...string) (string, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return "", err
	}
	ours, theirs, err := os.Pipe()
	defer closeFiles(null, ours)
	if err != nil {
		return "", err
	}
	streams := []*os.File{null, theirs, null}
	process, err := os.StartProcess(args[0], args, &os.ProcAttr{Files: streams})
	closeFiles(theirs)
	if err != nil {
		return "", err
	}
	err = ours.SetReadDeadline(time.Now().Add(timeout))
	output, unread := io.ReadAll(io.LimitReader(ours, 64<<10))
	unkilled := process.Kill()
	_, unreaped := process.Wait()
	return string(output), errors.Join(err, unread, unkilled, unreaped)
}

// numbersOf reads the numbers of a version such as 2.45.0-rc1, up to the first part that is none.
func numbersOf(version string) (all []int) {
	version, _, _ = strings.Cut(strings.ReplaceAll(version, "+", "-"), "-")
	for part := range strings.SplitSeq(version, ".") {
		number, err := strconv.Atoi(part)
		if err != nil {
			break
		}
		all = append(all, number)
	}
	return all
}

// hasGlibc reports whether the files below root have the loader that the tool store's programs name, from OldestGlibc
// or later. Alpine's gcompat has a loader of that name too.
func hasGlibc(root string) bool {
	if _, err := os.Stat(filepath.Join(root, "lib/libgcompat.so.0")); err == nil {
		return false
	}
	loaders := []string{"lib64/ld-linux-x86-64.so.2", "lib/ld-linux-aarch64.so.1"}
	return slices.ContainsFunc(loaders, func(name string) bool {
		loader, err := filepath.EvalSymlinks(filepath.Join(root, name))
		// Until glibc 2.34, the name was a link to a file such as ld-2.27.so.
		version := numbersOf(strings.TrimPrefix(filepath.Base(loader), "ld-"))
		return err == nil && (version == nil || slices.Compare(version, numbersOf(OldestGlibc)) >= 0)
	})
}
