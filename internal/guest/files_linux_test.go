package guest

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestFilesAreReadAndWrittenOnlyWithinTheirFolder(t *testing.T) {
	f := newFixture(t)
	top := f.dir + "/top"
	f.write("top/src/file", "old text", 0o750)
	f.write("top-beside/secret", "secret", 0o644)
	check(t, syscall.Mkfifo(top+"/pipe", 0o600))
	for link, target := range map[string]string{
		"in": top + "/src/file", "out": "../top-beside", "loop": "loop", "ahead": "src/ahead", "away": "../nothing",
	} {
		check(t, os.Symlink(target, top+"/"+link))
	}
	for name, want := range map[string]error{
		"out/secret": ErrOutside, "out/new/file": ErrOutside, "loop": ErrOutside, "away": ErrOutside,
		"pipe": ErrNotRegular, "src": ErrNotRegular, ".": ErrNotRegular,
	} {
		_, readErr := f.Files(top).ReadFile(t.Context(), top+"/"+name, 100)
		err := f.Files(top).WriteFile(t.Context(), top+"/"+name, nil)
		if !errors.Is(err, want) || !errors.Is(readErr, want) {
			t.Errorf("%s: got %v and %v, want %v", name, readErr, err, want)
		}
	}
	equal(t, "the file outside", f.read("top-beside/secret"), "secret")
	if _, err := f.Files(top).ReadFile(t.Context(), top+"/ahead", 100); !errors.Is(err, ErrNotFound) {
		t.Errorf("a missing file gave %v", err)
	}
	start, err := f.Files(top).ReadFile(t.Context(), top+"/in", 3)
	check(t, err)
	equal(t, "the start of a file", string(start), "old")

	for name, file := range map[string]string{"in": "src/file", "ahead": "src/ahead", "a/b/c\n": "a/b/c\n"} {
		check(t, f.Files(top).WriteFile(t.Context(), top+"/"+name, []byte("new\xff")))
		equal(t, file, f.read("top/"+file), "new\xff")
	}
	info, err := os.Lstat(top + "/src/file")
	check(t, err)
	equal(t, "the mode", info.Mode(), 0o750)
	entries, err := os.ReadDir(top + "/src")
	check(t, err)
	equal(t, "the files, with no draft", len(entries), 2)
}

func TestATemporaryFolderLastsAsLongAsItsClient(t *testing.T) {
	f := newFixture(t)
	index, then := f.write("index", "entries", 0o644), time.Unix(1e9, 123)
	check(t, os.Chtimes(index, then, then))
	dir, err := f.TempDir(t.Context(), index)
	check(t, err)
	empty, err := f.TempDir(t.Context(), index+"-missing")
	check(t, err)
	info, err := os.Stat(dir + "/index")
	check(t, err)
	equal(t, "the copy", fmt.Sprint(info.Size(), info.ModTime()), fmt.Sprint(7, then))
	if _, err := f.TempDir(t.Context(), f.dir); !errors.Is(err, ErrNotRegular) {
		t.Errorf("a folder gave %v", err)
	}
	check(t, f.Close())
	eventually(t, "both to go", func() bool { return syscall.Access(dir, 0) != nil && syscall.Access(empty, 0) != nil })
}

func TestADumpHasTheEnvironmentAndTheFilesUpToItsLimit(t *testing.T) {
	f := newFixture(t)
	f.write("a", "first", 0o644)
	f.write("c", "second", 0o644)
	check(t, syscall.Mkfifo(f.dir+"/b", 0o600))
	env := strings.Join(f.server.env, "\x00") + "\x00"
	seen := &buffer{}
	check(t, f.Inspector().Dump(t.Context(), seen, int64(len(env))+8, f.dir+"/*"))
	equal(t, "the dump", seen.String(), env+"firstsec")
}

func TestMountsThatAnEngineGotWrongAreToldApart(t *testing.T) {
	f := newFixture(t)
	const fixed = "/proc/sys/kernel/ostype" // not even root can write it
	start, err := readStart(fixed, 4<<10)
	check(t, err)
	check(t, os.Symlink(fixed, f.dir+"/.git"))
	sound := func() Mounts {
		return Mounts{
			Contents: map[string]string{f.write("id", "mine", 0o644): "mine"}, Present: f.dir + "/id",
			Writable: []string{f.dir}, GitFile: f.dir + "/.git", GitLink: start,
		}
	}
	for name, c := range map[string]struct {
		spoil func(*Mounts)
		want  error
	}{
		"all is well":          {func(*Mounts) {}, nil},
		"another id":           {func(m *Mounts) { m.Contents[f.dir+"/id"] = "other" }, ErrUnseen},
		"an empty workspace":   {func(m *Mounts) { m.Present += "-missing" }, ErrUnseen},
		"no .git":              {func(m *Mounts) { m.GitFile += "-missing" }, ErrUnseen},
		"no home":              {func(m *Mounts) { m.Writable = []string{f.dir + "/missing"} }, ErrUnwritable},
		"the host's .git":      {func(m *Mounts) { m.GitLink = "other" }, ErrExposed},
		"a .git to write":      {func(m *Mounts) { m.GitFile, m.GitLink = f.dir+"/id", "mine" }, ErrExposed},
		"the host's as .GIT":   {func(*Mounts) { f.write(".GIT", "gitdir: /host", 0o644) }, ErrExposed},
		"a .GIT of some other": {func(*Mounts) { f.write(".GIT", "text", 0o644) }, nil},
	} {
		want := sound()
		c.spoil(&want)
		if err := checkMounts(want); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		check(t, os.RemoveAll(f.dir+"/.GIT"))
	}
	equal(t, "over the wire", errors.Is(f.Inspector().CheckMounts(t.Context(), Mounts{}), ErrUnseen), true)
}

func TestPrivilegesAndWritableMountsAreNamed(t *testing.T) {
	f := newFixture(t)
	for status, want := range map[string]string{
		"CapEff:\t000\nCapBnd:\t000\nNoNewPrivs:\t1\n": "<nil>",
		"CapEff:\t000\nCapBnd:\t010\nNoNewPrivs:\t1\n": "it has capabilities",
		"CapEff:\t000\nCapBnd:\t000\nNoNewPrivs:\t0\n": "it can gain privileges",
		"CapEff:\t000\nCapBnd:\t000\n":                 "the kernel doesn't say what privileges it has",
	} {
		equal(t, status, fmt.Sprint(checkPrivileges(f.write("status", status, 0o644))), want)
	}
	mounts := f.write("mounts",
		"a / x ro,nodev 0 0\nb /one x ro 0 0\nc /two x ro 0 0\nd /two x rootcontext=,rw 0 0\n", 0o644)
	check(t, checkReadOnly(mounts, []string{"/", "/one"}))
	equal(t, "a hidden one", fmt.Sprint(checkReadOnly(mounts, []string{"/two"})), "/two is not mounted read-only")
	equal(t, "no mount", fmt.Sprint(f.Inspector().CheckReadOnly(t.Context(), f.dir)), f.dir+" is not mounted read-only")

	check(t, f.Inspector().CheckWritable(t.Context(), f.dir))
	err := f.Inspector().CheckWritable(t.Context(), f.dir, mounts)
	if !strings.HasPrefix(fmt.Sprint(err), mounts+" can't be written") {
		t.Errorf("got %v", err)
	}
	dir, err := os.MkdirTemp("", "") // a socket's path must be short
	check(t, err)
	defer func() { check(t, os.RemoveAll(dir)) }()
	listener, err := net.Listen("unix", dir+"/s")
	check(t, err)
	defer listener.Close()
	socket, err := f.Inspector().FindSocket(t.Context(), "/missing", mounts, dir+"/s")
	check(t, err)
	equal(t, "the socket", socket, dir+"/s")

	check(t, f.Chown(t.Context(), os.Getuid(), os.Getgid(), f.dir))
	if err := f.Chown(t.Context(), 0, 0, f.dir+"/missing"); !strings.Contains(fmt.Sprint(err), "missing") {
		t.Errorf("got %v", err)
	}
}

func TestAnImageIsLookedIntoAndNotRun(t *testing.T) {
	f := newFixture(t)
	sh, git := f.write("bin/sh", "", 0o755), f.write("bin/git", "", 0o755)
	f.write("bin/bash", "", 0o644)
	f.write("etc/passwd", "root:x:0:0\n", 0o644)
	f.write("etc/ssl/other", "", 0o644)
	bundle := f.write("usr/share/bundle.pem", "", 0o644)
	check(t, os.Symlink(bundle, f.dir+"/etc/ssl/cert.pem"))
	path := "/missing:" + filepath.Dir(sh)
	image, err := inspectImage(f.dir, []string{"PATH=" + path})
	check(t, err)
	equal(t, "the image", image, Image{Path: path, Sh: sh, Git: git, CABundle: bundle, Passwd: "root:x:0:0\n"})

	f.write("etc/group", strings.Repeat("x", 1<<20), 0o644)
	if _, err := inspectImage(f.dir, nil); !strings.Contains(fmt.Sprint(err), "/etc/group is longer") {
		t.Errorf("got %v", err)
	}
	image, err = f.Image(t.Context())
	check(t, err)
	equal(t, "the PATH over the wire", image.Path, os.Getenv("PATH"))
}

func TestASessionKeepsTheOutputAndTheExitCode(t *testing.T) {
	t.Setenv("TMUX", "")
	f := &fixture{t: t, dir: t.TempDir()}
	for command, want := range map[string][2]string{
		"sh\x00-c\x00echo \"$0\"; echo err >&2; exit 3\x00a 'b'": {
			"3\n", "a 'b'\nerr\n\n[sh ended with exit code 3]\n",
		},
		"missing": {"127\n", "foundry: missing: not found\n\n[missing ended with exit code 127]\n"},
		"/":       {"126\n", "foundry: /: permission denied\n\n[/ ended with exit code 126]\n"},
	} {
		check(t, runSession(f.write("command", command, 0o644), f.dir))
		equal(t, command, [2]string{f.read(SessionExit), f.read(SessionLog)}, want)
	}
}
