package sudo

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, file, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(file), 0o755))
	check(t, os.WriteFile(file, []byte(text), 0o644))
}

func TestTheUsualCommandLines(t *testing.T) {
	for line, want := range map[string]string{
		"apt-get install -y jq":                "  [] [apt-get install -y jq]",
		"-u postgres psql -u x":                "postgres  [] [psql -u x]",
		"-Hupostgres -gadm id":                 "postgres adm [] [id]",
		"-iu postgres":                         "postgres  [] []",
		"--user=a --group b --login":           "a b [] []",
		"A=1 -E B=2=3 env C=4":                 "  [A=1 B=2=3] [env C=4]",
		"-n -S -p word --preserve-env=A -- -x": "  [] [-x]",
		"./a=b":                                "  [] [./a=b]",
		"-v":                                   "  [] []",
		"":                                     "give a command",
		"A=1":                                  "give a command",
		"-u":                                   "-u needs a value",
		"-e file":                              "there is no option -e",
		"--chroot=/x id":                       "there is no option --chroot=/x",
		"-i -s":                                "give either",
	} {
		o, err := parseOptions(strings.Fields(line))
		got := fmt.Sprint(o.user, " ", o.group, " ", o.env, " ", o.command)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestAShellExpandsOnlyTheCommandsVariables(t *testing.T) {
	args := options{command: []string{"printf", "%s|", "$A", "a  b", "", `"; '*' \ ` + "`id`"}}.shellArgs("/bin/sh")
	shell := exec.Command(args[0], args[1:]...)
	shell.Env = []string{"A=value"}
	got, err := shell.Output()
	if want := "value|a  b||\"; '*' \\ `id`|"; string(got) != want || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestAccountsAreFoundByNameOrID(t *testing.T) {
	file := filepath.Join(t.TempDir(), "passwd")
	write(t, file, "broken\n\ndb:x:101:104::/var/lib/db:/bin/sh")
	db := account{"db", 101, 104, "/var/lib/db", "/bin/sh"}
	for name, want := range map[string]account{
		"db": db, "#101": db, "#7": {"#7", 7, 7, "/", ""}, "root": {name: "root", home: "/"}, "101": {}, "broken": {},
	} {
		if got, err := findAccount(file, name); got != want || (err != nil) != (want == account{}) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestAnIdentitySurvivesAsALimit(t *testing.T) {
	self := Owner{1_800_000_000, 1_800_000_001}
	for _, id := range []identity{{}, {0, 42, 65534, false}, identityOf(Owner{101, 104}), identityOf(self)} {
		if got, pretends := identityIn(id.limit(), self); got != id || !pretends {
			t.Errorf("%v came back as %v", id, got)
		}
	}
	for _, limit := range []uint64{0, 1 << 30, 1<<63 - 1, 1<<64 - 1} {
		if _, pretends := identityIn(limit, self); pretends {
			t.Errorf("the ordinary limit %d is taken for an identity", limit)
		}
	}
}

func TestRootComesBackOnlyIfItWasSaved(t *testing.T) {
	lent, _ := identity{}.withUsers(unchanged, 42, unchanged)
	if back, allowed := lent.withUsers(unchanged, 0, unchanged); !allowed || back != (identity{}) {
		t.Errorf("after seteuid: got %v, %t", back, allowed)
	}
	dropped, _ := identity{}.withUsers(42, 42, 42)
	// The C library repeats the call in each thread.
	_, repeats := dropped.withUsers(42, 42, 42)
	_, regains := dropped.withUsers(unchanged, 0, unchanged)
	_, regroups := dropped.withGroup(7)
	if !repeats || regains || regroups {
		t.Errorf("after setresuid: repeats %t, regains root %t, changes its group %t", repeats, regains, regroups)
	}
}

func TestOwnersFollowTheirFiles(t *testing.T) {
	owners, self, db := Owners(t.TempDir()), Owner{1000, 1000}, Owner{101, 104}
	want := func(file string, want Owner, wantKnown bool) {
		t.Helper()
		if got, known := owners.of(file); known != wantKnown || known && got != want {
			t.Errorf("%s: got %v, %t", file, got, known)
		}
	}
	for file, owner := range map[string]Owner{"/usr/bin/x": {}, "/workspace/x": self} {
		if check(t, owners.Give(file, owner, self)); owners.knows(file) {
			t.Errorf("%s has a record that it doesn't need", file)
		}
	}
	check(t, owners.Give("/var/db", db, self))
	check(t, owners.Give("/var/db/key", Owner{}, self))
	check(t, owners.Give("/var/log", Owner{0, 4}, self))
	want("/var/db/data/file", db, true)
	want("/var/log/file", Owner{}, false)
	check(t, owners.move("/var/db", "/srv/db"))
	want("/var/db/data", Owner{}, false)
	want("/srv/db/key", Owner{}, true)
	check(t, owners.forget("/srv/db/key"))
	want("/srv/db/key", db, true)
}

func TestTheNoteHasWhatWasAskedForByName(t *testing.T) {
	root := t.TempDir()
	entry := func(name, status string) string {
		return "Package: " + name + "\nStatus: " + status + "\nDescription: x\n Package: not-one\n\n"
	}
	const installed = "install ok installed"
	write(t, root+dpkgStatus, entry("bash", installed)+entry("old", installed))
	note := packageNote{root: root, file: root + "/note"}
	write(t, note.file, "old\nunavailable\n")
	var err error
	note.chosen, err = chosenPackages(root)
	check(t, err)

	write(t, root+dpkgStatus, entry("bash", "install ok unpacked")+entry("old", "deinstall ok config-files")+
		entry("jq", installed)+entry("libjq", installed)+entry("half", "install ok half-configured"))
	write(t, root+aptStates, "Package: libjq\nAuto-Installed: 1\n\nPackage: jq\nAuto-Installed: 0\n")
	write(t, root+apkWorld, "curl>=8\n.build-deps=1\n!banned\ntree@edge\n")
	check(t, note.update())

	text, err := os.ReadFile(note.file)
	if want := "curl\nhalf\njq\ntree\nunavailable\n"; string(text) != want {
		t.Errorf("got %q, %v; want %q", text, err, want)
	}
	missing, err := missingPackages(root, strings.Fields(string(text)))
	if !slices.Equal(missing, []string{"half", "unavailable"}) {
		t.Errorf("missing: got %q, %v", missing, err)
	}
}
