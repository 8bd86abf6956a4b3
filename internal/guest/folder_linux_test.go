package guest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestAFolderInAContainerActsAsOneOnTheHost(t *testing.T) {
	f := newFixture(t)
	long := strings.Repeat("0123456789", lookChunk/4)
	f.write("top/long\xff", long, 0o644)
	check(t, syscall.Mkfifo(f.dir+"/top/pipe", 0o600))
	top := f.Folder(t.Context(), f.dir+"/top")

	whole, err := top.ReadFile("long\xff", int64(len(long)))
	equal(t, "a file of several chunks", string(whole) == long && err == nil, true)
	check(t, top.View("long\xff", func(file io.ReaderAt, info fs.FileInfo) error {
		end, err := io.ReadAll(io.NewSectionReader(file, info.Size()-3, 100))
		equal(t, "its end", string(end), "789")
		return err
	}))
	_, large := top.ReadFile("long\xff", 10)
	_, pipe := top.ReadFile("pipe", 10)
	_, missing := top.ReadFile("pipe/below", 10)
	equal(t, "the failures", large != nil && errors.Is(pipe, ErrNotRegular) && errors.Is(missing, fs.ErrNotExist), true)

	check(t, errors.Join(top.MkdirAll("a/b"), top.WriteFile("a/c", []byte("c"), 0o644), top.RemoveAll("a/b", "none")))
	entries, err := top.ReadDir("a")
	equal(t, "the entries", fmt.Sprint(entries, err, top.Exists("a/b"), top.Err()), "[- c] <nil> false <nil>")
}

func TestASurveyIgnoresTimesInTheFuture(t *testing.T) {
	f := newFixture(t)
	for name, age := range map[string]time.Duration{"old": 2 * time.Hour, "newer": time.Hour, "future": -time.Hour} {
		f.write("top/"+name, strings.Repeat("x", 10_000), 0o644)
		check(t, os.Chtimes(f.dir+"/top/"+name, time.Time{}, time.Now().Add(-age)))
	}
	found, err := f.Survey(t.Context(), f.dir+"/top", f.dir+"/missing")
	check(t, err)
	equal(t, "the survey", fmt.Sprint(found.Quiet.Round(time.Hour), found.Bytes > 0, found.Partial),
		"1h0m0s true false")
}

func TestACopyCanPickPathsKeepTimesAndReplaceNothing(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"from/a/picked/new", "from/a/picked/both", "from/a/other", "from/b"} {
		f.write(name, "theirs", 0o644)
	}
	f.write("to/a/picked/both", "mine", 0o444)
	then := time.Unix(1_700_000_000, 900_000_000)
	check(t, os.Chtimes(f.dir+"/from/a/picked/new", then, then))
	to := Destination{Path: []byte(f.dir + "/to"), Name: []byte("."), KeepTimes: true, KeepExisting: true}
	check(t, f.CopyIn(t.Context(), to, func(w io.Writer) error {
		return PackOnly(w, f.dir+"/from", []string{"a/picked"})
	}))
	copied := f.Folder(t.Context(), f.dir+"/to")
	info, err := os.Stat(f.dir + "/to/a/picked/new")
	check(t, err)
	equal(t, "the copy", fmt.Sprintln(f.read("to/a/picked/both"), copied.Exists("a/other"), copied.Exists("b"),
		info.ModTime().Unix()), "mine false false 1700000000\n")
}
