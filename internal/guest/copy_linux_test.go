package guest

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// sh runs a script in the fixture's folder, without the guest.
func (f *fixture) sh(script string) {
	f.t.Helper()
	if output, err := exec.Command("sh", "-ec", `cd "$0"; `+script, f.dir).CombinedOutput(); err != nil {
		f.t.Fatalf("%v: %s", err, output)
	}
}

// tree spells out all that lies below a folder of the fixture's.
func (f *fixture) tree(dir string) string {
	var entries []string
	top := filepath.Join(f.dir, dir)
	check(f.t, fs.WalkDir(os.DirFS(top), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			entries = append(entries, name+"/")
		} else if target, err := os.Readlink(filepath.Join(top, name)); err == nil {
			entries = append(entries, name+"->"+target)
		} else {
			content, _ := os.ReadFile(filepath.Join(top, name))
			info, _ := entry.Info()
			entries = append(entries, fmt.Sprintf("%s=%s(%o)", name, bytes.TrimSpace(content), info.Mode()&^0o077))
		}
		return err
	}))
	return strings.Join(entries[1:], " ")
}

func (f *fixture) wantTree(dir, want string) {
	f.t.Helper()
	if got := f.tree(dir); got != want {
		f.t.Errorf("%s has %q, want %q", dir, got, want)
	}
}

func (f *fixture) destination(path, name string) Destination {
	return Destination{Path: []byte(f.dir + "/" + path), Name: []byte(name)}
}

func TestCopiesGoWhereCpWouldPutThem(t *testing.T) {
	f := newFixture(t)
	f.sh(`mkdir -p src/sub in out; echo new >src/a; echo run >src/sub/b; chmod 4755 src/a src/sub/b
		ln -s ../a src/sub/l
		for d in in out; do mkdir $d/src; echo old >$d/src/a; echo mine >$d/src/c; ln -s src $d/link; done`)
	source := filepath.Join(f.dir, "src")
	for dir, copyTo := range map[string]func(source string, to Destination) error{
		"in": func(source string, to Destination) error {
			return f.CopyIn(t.Context(), to, func(w io.Writer) error { return Pack(w, source) })
		},
		"out": func(source string, to Destination) error {
			return f.CopyOut(t.Context(), source, func(r io.Reader) error { return Unpack(r, to, Rules{}) })
		},
	} {
		check(t, copyTo(source, f.destination(dir, "src")))
		check(t, copyTo(source+"/sub/l", f.destination(dir+"/x/y/", "l")))
		check(t, copyTo(source+"/sub/b", f.destination(dir+"/link", "b")))
		check(t, copyTo(source+"/a", f.destination(dir+"/src/c", "a")))
		const want = "link->src src/ src/a=new(600) src/b=run(700) src/c=new(600) src/sub/ src/sub/b=run(700) " +
			"src/sub/l->../a x/ x/y/ x/y/l=new(700)"
		f.wantTree(dir, want)
		if err := copyTo(source+"/none", f.destination(dir, "none")); !errors.Is(err, ErrNotFound) {
			t.Errorf("a missing source gives %v", err)
		}
		f.wantTree(dir, want)
	}
}

func TestACopyThatFailsChangesNothing(t *testing.T) {
	f := newFixture(t)
	f.sh(`mkdir -p src/z dest/.foundry-cp-1/new elsewhere; echo new >src/a; echo new >src/b; echo new >src/z/file
		head -c 1000000 /dev/zero >src/zz; echo old >dest/a; ln -s ../elsewhere dest/z`)
	copyIn := func() error {
		pack := func(w io.Writer) error { return Pack(w, f.dir+"/src") }
		return f.CopyIn(t.Context(), f.destination("dest", "."), pack)
	}
	for script, want := range map[string]string{"true": "not a folder", "mkfifo src/c": "a pipe"} {
		f.sh("rm -f src/c; " + script)
		if err := copyIn(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after %q: got %v, want %q", script, err, want)
		}
		f.wantTree("dest", "a=old(600) z->../elsewhere")
		f.wantTree("elsewhere", "")
	}
	f.sh("rm -f src/c src/zz dest/z")
	check(t, copyIn())
	f.wantTree("dest", "a=new(600) b=new(600) z/ z/file=new(600)")
}

func TestAMalformedStreamWritesNothing(t *testing.T) {
	f := newFixture(t)
	f.sh("mkdir dest")
	top := tar.Header{Name: ".", Typeflag: tar.TypeDir}
	for want, headers := range map[string][]tar.Header{
		`"../x" is no part`:   {top, {Name: "../x"}},
		`"/x" is no part`:     {top, {Name: "/x"}},
		`"x" is no part`:      {{Name: "x"}},
		`"link/x" is no part`: {top, {Name: "link", Typeflag: tar.TypeSymlink, Linkname: "."}, {Name: "link/x"}},
		"file exists":         {top, {Name: "x", Typeflag: tar.TypeSymlink, Linkname: "y"}, {Name: "x"}},
		"only files":          {top, {Name: "x", Typeflag: tar.TypeLink, Linkname: "y"}},
		"more than 8 GiB":     {top, {Name: "x", Size: mostCopiedBytes + 1}},
		"unexpected EOF":      {top, {Name: "x", Size: 10}},
	} {
		var stream bytes.Buffer
		archive := tar.NewWriter(&stream)
		for _, header := range headers {
			check(t, archive.WriteHeader(&header))
		}
		if err := Unpack(&stream, f.destination("dest", "copy"), Rules{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		f.wantTree(".", "dest/")
	}
}
