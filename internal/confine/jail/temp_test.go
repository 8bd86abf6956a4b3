package jail

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/confine/files"
)

func TestPrivateTempKeepsWhatTheCommandNeeds(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{"tmp/repo/sub", "tmp/repo-2/keys", "tmp/venv/bin", "elsewhere"} {
		if err := os.MkdirAll(filepath.Join(top, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("venv", top+"/tmp/link"); err != nil {
		t.Fatal(err)
	}
	paths := func(names string) (list []string) {
		for name := range strings.FieldsSeq(names) {
			list = append(list, filepath.Join(top, name))
		}
		return list
	}
	const private, spare = "--tmpfs tmp", "--dir " + spareTemp
	for name, c := range map[string]struct{ write, hide, needed, named, want string }{
		"a project elsewhere": {write: "elsewhere", want: private + " --bind elsewhere elsewhere"},
		"a project at the top": {
			write: "tmp/repo", hide: "tmp/repo-2/keys", want: private + " --bind tmp/repo tmp/repo",
		},
		"a project further down": {
			write: "tmp/repo/sub", want: private + " --ro-bind tmp/repo tmp/repo --bind tmp/repo/sub tmp/repo/sub",
		},
		"a denial in what is kept": {
			hide: "tmp/repo-2/keys", needed: "tmp/repo-2",
			want: private + " --ro-bind tmp/repo-2 tmp/repo-2 --tmpfs tmp/repo-2/keys --remount-ro tmp/repo-2/keys",
		},
		"a name opens nothing that is hidden": {
			hide: "tmp", named: "tmp/venv/bin", want: private + " --tmpfs tmp/venv --remount-ro tmp/venv",
		},
		"a symlink": {
			named: "tmp/link/bin", want: private + " --symlink venv tmp/link --ro-bind tmp/venv tmp/venv",
		},
		"what is missing, and the folder itself": {named: "tmp/new tmp", want: private},
		"the folder is needed":                   {needed: "tmp", want: spare},
		"the folder is writable":                 {write: "tmp", want: spare + " --bind tmp tmp"},
	} {
		var layout files.Layout
		for _, path := range paths(c.write) {
			layout.Regions = append(layout.Regions, files.Region{Path: path, Access: files.Write, Dir: true})
		}
		for _, path := range paths(c.hide) {
			layout.Regions = append(layout.Regions, files.Region{Path: path, Access: files.Hidden, Dir: true})
		}
		layout, temp := PrivateTemp(layout, top+"/tmp", paths(c.needed), paths(c.named))
		_, got, _ := strings.Cut(strings.Join(Bubblewrap(layout, temp, "/", 0), " "), "--proc /proc ")
		if got = strings.ReplaceAll(got, top+"/", ""); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}
