package hostpath

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/fault"
)

// tree makes "folder/", "link -> target" and "file" entries in a fresh folder. A file holds its name.
func tree(t *testing.T, entries ...string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, entry := range entries {
		name, target, isLink := strings.Cut(entry, " -> ")
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		switch {
		case isLink:
			must(t, os.Symlink(target, path))
		case strings.HasSuffix(name, "/"):
			must(t, os.Mkdir(path, 0o755))
		default:
			must(t, os.WriteFile(path, []byte(name), 0o644))
		}
	}
	return dir
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// expect checks that err mentions text, or is nil if text is empty.
func expect(t *testing.T, subject string, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error()+" "+fault.HintOf(err), text) {
		t.Errorf("%s: got error %v, want %q", subject, err, text)
	}
}

func TestParseMount(t *testing.T) {
	dir := tree(t, "data/", "a, b/", "at 12:30/", "home/notes", "link -> data")
	base := Base{Dir: dir, Home: dir + "/home"}
	for spec, want := range map[string]Mount{
		"data:/data":             {dir + "/data", "/data", false},
		"./link:vendor/x/:ro":    {dir + "/data", "/workspace/vendor/x", true},
		"a, b:~/c d:rw":          {dir + "/a, b", "/home/dev/c d", false},
		dir + "/at 12:30:/t:ro":  {dir + "/at 12:30", "/t", true},
		"~/notes:/workspace/.gx": {dir + "/home/notes", "/workspace/.gx", false},
	} {
		if got, err := ParseMount(spec, base); got != want || err != nil {
			t.Errorf("%s: got %v, %v", spec, got, err)
		}
	}
	for spec, want := range map[string]string{
		"data": "needs a source and a target", "data:ro": "needs a source and a target", ":/x": "needs a source",
		"data:/x:cached": `unknown mode "cached"`, "gone:/x": "does not exist", "data:/x\n": "control character",
		"data:/": "would cover", "data:.": "would cover /workspace", "data:/home": "would cover /home/dev",
		"data:~": "would cover /home/dev", "data:.git": "reserved", "data:x/../.GIT/hooks": "reserved",
		"data:../foundry/x": "reserved", "data:/proc": "reserved", "data:/dev/x": "reserved",
	} {
		_, err := ParseMount(spec, base)
		expect(t, spec, err, want)
	}
}

func TestParseCopy(t *testing.T) {
	dir := tree(t, "a", "a:b", "c:d", "link -> a")
	for spec, want := range map[string]CopySpec{
		"a":       {dir + "/a", "/workspace/a"},
		"link":    {dir + "/a", "/workspace/link"},
		"a:.":     {dir + "/a", "/workspace/a"},
		"a:~":     {dir + "/a", "/home/dev/a"},
		"a:docs/": {dir + "/a", "/workspace/docs/a"},
		"a:./b":   {dir + "/a", "/workspace/b"},
		"a:b:~/x": {dir + "/a:b", "/home/dev/x"},
		"c:d":     {dir + "/c:d", "/workspace/c:d"},
	} {
		if got, err := ParseCopy(spec, Base{Dir: dir}); got != want || err != nil {
			t.Errorf("%s: got %v, %v", spec, got, err)
		}
	}
	for spec, want := range map[string]string{
		"": "needs a source", "a:b": "ambiguous", "a:/etc/a": "writable", "a:.git/": "reserved",
		"gone": "does not exist",
	} {
		_, err := ParseCopy(spec, Base{Dir: dir})
		expect(t, spec, err, want)
	}
}

func TestCheckTargets(t *testing.T) {
	mount := Mount{Source: "/a", Target: "/workspace/x"}
	expect(t, "distinct", CheckTargets([]Mount{mount}, []CopySpec{{"/b", "/workspace/xy"}}), "")
	expect(t, "same", CheckTargets([]Mount{mount, {Source: "/b", Target: mount.Target}}, nil), "have the target")
	expect(t, "hidden", CheckTargets([]Mount{mount}, []CopySpec{{"/b", "/workspace/x/y"}}), "would hide")
}

func TestCheckNesting(t *testing.T) {
	dir := tree(t, "a/b/")
	outer, inner := Mount{Source: dir + "/a"}, Mount{Source: dir + "/a/b", ReadOnly: true}
	expect(t, "below a writable mount", CheckNesting([]Mount{inner, outer}), "lies below")
	expect(t, "below a worktree", CheckNesting([]Mount{inner}, dir), "lies below")
	expect(t, "the same source twice", CheckNesting([]Mount{outer, outer}), "")
	outer.ReadOnly = true
	expect(t, "below a read-only mount", CheckNesting([]Mount{inner, outer}), "")
}

func TestRecheck(t *testing.T) {
	dir := tree(t, "a/b/")
	mount := Mount{Source: dir + "/a/b"}
	expect(t, "unchanged", mount.Recheck(), "")
	must(t, os.Rename(dir+"/a", dir+"/moved"))
	expect(t, "gone", mount.Recheck(), "does not exist")
	must(t, os.Symlink("moved", dir+"/a"))
	expect(t, "swapped", mount.Recheck(), "through a symlink")
}
