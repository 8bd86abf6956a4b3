//go:build acceptance

package acceptance

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/txtar"
)

// newestFormat is the one that foundry writes. Each has a home in the folder homes.
const newestFormat = 3

var updateHome = flag.Bool("update-home", false, "write the newest format's home afresh; never once it is released")

func homeFixture(format int) string { return fmt.Sprintf("homes/format-%d.txtar", format) }

func TestEveryStoredFormatOpens(t *testing.T) {
	if *updateHome {
		t.Run("update", func(t *testing.T) { makeWorld(t).recordHome() })
	}
	t.Parallel()
	for format := 1; format <= newestFormat; format++ {
		t.Run(fmt.Sprint(format), func(t *testing.T) { openStoredHome(t, format) })
	}
}

func openStoredHome(t *testing.T, format int) {
	w := newWorld(t)
	w.repo("app")
	w.unpackHome(format)

	box := w.status("kept")
	w.equal("the sandbox", box.Status+" "+box.Branch+" "+box.NetworkMode, "stopped feature none")
	const look = `echo $(git log --format=%s) / $(git status --porcelain) / ` +
		`$(git stash list --format=%s) / $(cat draft.txt ~/note) $MODE`
	const same = "mine feature first / A staged.txt ?? draft.txt / On feature: idea / "
	w.equal("its work", w.sh("kept", look), same+"later note old")
	w.sh("kept", "git commit -qm today")
	w.equal("a new commit, on the host", w.in(box.Worktree).git("log", "-1", "--format=%s"), "today")

	w.foundry("rewind", "kept", "early")
	w.equal("its checkpoint", w.sh("kept", look), same+"early note old")

	w.foundry("restore", "binned")
	w.equal("the work in the trash", w.sh("binned", look), same+"early note old")
	w.equal("its mode", w.status("binned").NetworkMode, "host-only")

	root := "read-only"
	if format >= 3 {
		root = "writable"
	}
	for _, name := range []string{"kept", "binned"} {
		w.equal("the root of "+name, w.sh(name, "touch /usr/x 2>/dev/null && echo writable || echo read-only"), root)
	}

	for _, from := range []string{"--last", "--preset=usual"} {
		w.contains("the plan from "+from, w.foundry("new", from, "--dry-run"), "MODE: old", "feature")
	}
}

// placeholders pairs what stands in the fixture with what it is in this world.
func (w *world) placeholders(homeID string) [][2]string {
	pool := w.must("printenv", "FOUNDRY_NETWORK_POOL")
	return [][2]string{
		{"@WORLD@", w.dir},
		{"@HOME_ID@", homeID},
		{"@ENGINE@", engineAddress()},
		{"@ENGINE_ID@", w.engine().id()},
		{"@POOL@.", strings.TrimSuffix(pool, "0/20")},
	}
}

// unpackHome reads entries that are named "PATH MODE ENCODING".
func (w *world) unpackHome(format int) {
	archive, err := txtar.ParseFile(homeFixture(format))
	check(w.t, err)
	// The id of a home of format 1 is a hash of its path. For a later one any id will do.
	placeholders := w.placeholders(fmt.Sprintf("%x", sha256.Sum256([]byte(w.home)))[:16])
	for _, file := range archive.Files {
		fields := strings.Fields(file.Name)
		path, data := w.home.Path(fields[0]), file.Data
		mode, err := strconv.ParseUint(fields[1], 8, 32)
		check(w.t, err)
		for _, pair := range placeholders {
			data = bytes.ReplaceAll(data, []byte(pair[0]), []byte(pair[1]))
		}
		switch fields[2] {
		case "folder":
			check(w.t, os.MkdirAll(path, fs.FileMode(mode)))
			continue
		case "base64":
			data, err = base64.StdEncoding.AppendDecode(nil, data)
		case "unended":
			data = bytes.TrimSuffix(data, []byte("\n"))
		}
		check(w.t, err)
		check(w.t, os.WriteFile(path, data, fs.FileMode(mode)))
	}
}

func (w *world) recordHome() {
	const work = `git commit -qm mine --allow-empty; echo idea >README.md; git stash push -qm idea
		echo staged >staged.txt; git add staged.txt; echo early >draft.txt; echo note >~/note`
	// Neither mode records the hosts of this machine's package registries.
	w.create(w.repo("app"), "feature", "--name", "kept", "--network", "none", "--env", "MODE=old", "--save-as", "usual")
	w.create("--preset", "usual", "--name", "binned", "--network", "host-only")
	w.sh("kept", work)
	w.sh("binned", work)
	w.foundry("checkpoint", "kept", "early")
	w.sh("kept", "echo later >draft.txt")
	w.foundry("stop", "kept")
	w.foundry("destroy", "binned")

	const comment = "A foundry home in format %d, less its caches, locks and keys. format_test.go reads it.\n"
	archive := &txtar.Archive{Comment: fmt.Appendf(nil, comment, newestFormat)}
	remade := regexp.MustCompile(`^(cache|locks)/|/etc/bin/|/(ca\.pem|ca-bundle\.(pem|jks)|gateway\.(log|lock|sock))$`)
	placeholders := w.placeholders(w.home.ID())
	check(w.t, fs.WalkDir(os.DirFS(string(w.home)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || remade.MatchString(name) {
			return err
		}
		info, err := entry.Info()
		check(w.t, err)
		file, encoding := txtar.File{}, "folder"
		if !entry.IsDir() {
			file.Data, encoding = w.encodeForHome(name, placeholders)
		}
		file.Name = fmt.Sprintf("%s %o %s", name, info.Mode().Perm(), encoding)
		archive.Files = append(archive.Files, file)
		return nil
	}))
	check(w.t, os.WriteFile(homeFixture(newestFormat), txtar.Format(archive), 0o644))
}

func (w *world) encodeForHome(name string, placeholders [][2]string) (data []byte, encoding string) {
	data, err := os.ReadFile(w.home.Path(name))
	check(w.t, err)
	isText := utf8.Valid(data) && !bytes.Contains(data, []byte{0})
	plain := data
	if strings.HasSuffix(name, ".gz") {
		unzipped, err := gzip.NewReader(bytes.NewReader(data))
		check(w.t, err)
		plain, err = io.ReadAll(unzipped)
		check(w.t, err)
	}
	if bytes.Contains(plain, []byte("PRIVATE KEY")) {
		w.t.Fatalf("%s holds a private key", name)
	}
	for _, pair := range placeholders {
		if !isText && bytes.Contains(plain, []byte(pair[1])) {
			w.t.Fatalf("%s holds %s where no placeholder can stand", name, pair[1])
		}
		data = bytes.ReplaceAll(data, []byte(pair[1]), []byte(pair[0]))
	}
	switch {
	case !isText:
		return base64.StdEncoding.AppendEncode(nil, data), "base64"
	case len(data) > 0 && !bytes.HasSuffix(data, []byte("\n")):
		return data, "unended"
	}
	return data, "text"
}
