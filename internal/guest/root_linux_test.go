package guest

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// rootWith makes a root of files, folders (NAME/) and links (NAME>TARGET).
func rootWith(t *testing.T, entries ...string) string {
	root := t.TempDir()
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, ">")
		err := os.MkdirAll(filepath.Dir(root+name), 0o755)
		if isLink {
			err = errors.Join(err, os.Symlink(target, root+name))
		} else if !strings.HasSuffix(name, "/") {
			err = errors.Join(err, os.WriteFile(root+name, []byte(name+"\n"), 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestAllThatLeadsToAMountIsKept(t *testing.T) {
	root := rootWith(t, "/usr/lib/", "/usr/share/zone", "/lib>usr/lib", "/etc/time>../usr/share/zone", "/loop>loop")
	for point, want := range map[string]map[string]bool{
		"/home/dev":  {},
		"/opt/a/b/c": {"/opt": true, "/opt/a": true, "/opt/a/b": false},
		"/lib/x":     {"/usr": true, "/usr/lib": false},
		"/etc/time":  {"/etc": true, "/etc/time": false, "/usr": true, "/usr/share": false},
	} {
		o := opener{root: root, kept: map[string]bool{}}
		if err := o.keepWay(point); err != nil || !maps.Equal(o.kept, want) {
			t.Errorf("%s: got %v, %v; want %v", point, o.kept, err, want)
		}
	}
	if err := (&opener{root: root}).keepWay("/loop/x"); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("a loop of links: got %v", err)
	}
}

func TestARootIsSetUpOnce(t *testing.T) {
	root := rootWith(t, "/etc/shadow", "/usr/local/share/", "/source")
	setup := `{"copies": {"/etc/passwd": "` + root + `/source"}, "certificates": "/ca", "user": "dev"}`
	err := errors.Join(os.WriteFile(root+"/setup", []byte(setup), 0o644), syscall.Mkfifo(root+"/etc/passwd", 0o644))
	read := func(name string) string {
		text, _ := readStart(root+name, maxData)
		return text
	}
	if err := errors.Join(err, setUpRoot(root, root+"/missing")); err != nil || read("/etc/passwd") != "" {
		t.Fatalf("without a set-up: got %v, %q", err, read("/etc/passwd"))
	}
	err = setUpRoot(root, root+"/setup")
	link, _ := os.Readlink(root + "/usr/local/share/ca-certificates/foundry.crt")
	if got := read("/etc/passwd") + read("/etc/shadow") + link; got != "/source\ndev:*:::::::\n/etc/shadow\n/ca" {
		t.Errorf("at the first start: got %q, %v", got, err)
	}
	err = errors.Join(os.WriteFile(root+"/etc/passwd", []byte("more"), 0o644), setUpRoot(root, root+"/setup"))
	if err != nil || read("/etc/passwd") != "more" {
		t.Errorf("at the next: got %q, %v", read("/etc/passwd"), err)
	}
	self := Opening{UID: os.Getuid(), GID: os.Getgid(), Keeper: os.Getuid(), Home: "/home/dev"}
	// Its last step fails for a user who has no group with their own number.
	opened := (&opener{Opening: self, root: root, kept: map[string]bool{}}).open(ownFolder + "/relay")
	if err := setUpRoot(root, root+"/setup"); err != nil || read("/etc/passwd") != "/source\n" {
		t.Errorf("in an image made of that root: got %q, %v, %v", read("/etc/passwd"), opened, err)
	}
}

func TestAFolderIsOpenToItsOwnerWhateverItsMode(t *testing.T) {
	dir, other := t.TempDir(), os.Getuid()+1
	if err := errors.Join(os.Chmod(dir, 0o555), checkClosed(other, dir)); err != nil {
		t.Error(err)
	}
	if checkClosed(os.Getuid(), dir) == nil || os.Chmod(dir, 0o777) != nil || checkClosed(other, dir) == nil {
		t.Error("a folder passes that its user owns, or that all can write")
	}
}

func TestTheUserMayHaveNoSecondGroup(t *testing.T) {
	if err := errors.Join(checkGroups(1000, nil), checkGroups(1000, []int{1000})); err != nil {
		t.Error(err)
	}
	if checkGroups(1000, []int{1000, 0}) == nil {
		t.Error("a second group passes")
	}
}
