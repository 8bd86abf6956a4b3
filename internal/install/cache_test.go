package install

import (
	"errors"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"foundry/internal/safefs"
	"foundry/state"
)

func newCache(t *testing.T) Cache {
	cache := Cache{state.Home(t.TempDir())}
	must(t, cache.Home.Create())
	return cache
}

func TestAnEntryServesOnlyDescendantsAndIsMadeOnce(t *testing.T) {
	cache := newCache(t)
	repo, ids := runGit(t, folderOf(t),
		"for m in main hostile; do git commit -q --allow-empty -m $m; git rev-parse HEAD; done")
	main, branch := Query{Key: "k", Commit: ids[0], Repo: repo}, Query{Key: "k", Commit: ids[1], Repo: repo}
	var fills atomic.Int32
	obtain := func(q Query) Entry {
		entry, err := cache.Obtain(t.Context(), q, nil, func(entry *Entry) error {
			fills.Add(1)
			entry.Failed = true // That spares a flush of the whole disk.
			return nil
		})
		if err != nil {
			t.Error(err)
		}
		return entry
	}
	hostile := obtain(branch)
	var together sync.WaitGroup
	for range 4 {
		together.Go(func() { same(t, "main's maker", obtain(main).Commit, ids[0]) })
	}
	together.Wait()
	same(t, "the installs", fills.Load(), "2")

	must(t, cache.Use(t.Context(), "k", func() error {
		removed, err := cache.Remove(hostile)
		same(t, "removed while in use", removed, "false")
		return err
	}))
	must(t, safefs.Dir(hostile.Dir).WriteFile(entryFile, []byte("{"), 0o600))
	same(t, "the branch's, with its own damaged", obtain(branch).Commit, ids[0])
	branch.Registries = "others"
	same(t, "with other registries", obtain(branch).Commit, ids[1])
	if (Entry{}).Expired() || !(Entry{Expires: time.Now().Add(-time.Second)}).Expired() || hostile.Expires.IsZero() {
		t.Error("a failure expires, and nothing expires unasked")
	}
	all, err := cache.List()
	must(t, err)
	for _, entry := range all {
		removed, err := cache.Remove(entry)
		must(t, err)
		same(t, "removed", removed, "true")
	}
	broken := errors.New("broken")
	_, err = cache.Obtain(t.Context(), main, nil, func(*Entry) error { return broken })
	if left, _ := os.ReadDir(cache.folder()); !errors.Is(err, broken) || len(left) > 0 {
		t.Errorf("%v left %v", err, left)
	}
}

// collect makes an entry of what an install has done to a draft.
func collect(t *testing.T, step Step, status string, run func(*Draft)) (Entry, error) {
	entry := Entry{Dir: t.TempDir()}
	err := WithDraft(&entry, map[string][]byte{".npmrc": []byte("given")},
		func(d *Draft) error { return d.GitDir.WriteFile("config", nil, 0o644) },
		func(d *Draft) error {
			run(d)
			return d.Collect(t.Context(), step, []byte(strings.ReplaceAll(status, ",", "\x00")))
		})
	return entry, err
}

func TestACopyAddsOnlyWhatIsMissing(t *testing.T) {
	step := Step{outputs: nodeOutputs}
	entry, err := collect(t, step, "?? node_modules/,!! node_modules/a/,!! gone/node_modules/,", func(d *Draft) {
		write(t, d.Workspace, "node_modules/a/index.js", "a", "node_modules/b", "b", "gone/node_modules/c", "")
		write(t, d.Home, ".npm/cached", "cached", ".claude.json", "planted")
		write(t, d.GitDir, "hooks/pre-commit", "hook")
	})
	must(t, err)
	same(t, "acts outside", entry.ActsOutside, "false")
	to := SharedTarget{folderOf(t, "node_modules/b", "mine"), folderOf(t), folderOf(t, ".claude.json", "mine")}
	for _, want := range []string{"true", "false"} {
		added, err := entry.CopyTo(t.Context(), to, true)
		must(t, err)
		same(t, "added", added, want)
	}
	read := func(dir safefs.Dir, names ...string) (contents []string) {
		for _, name := range names {
			data, _ := dir.ReadFile(name, 100)
			contents = append(contents, strings.TrimSpace(string(data)))
		}
		return contents
	}
	same(t, "the workspace", read(to.Workspace, "node_modules/a/index.js", "node_modules/b", "node_modules/.gitignore"),
		"[a mine *]")
	same(t, "the home", read(to.Home, ".npm/cached", ".claude.json", ".npmrc"), "[cached mine ]")
	same(t, "git's", read(to.GitDir, "hooks/pre-commit", "info/exclude"), "[hook /node_modules]")
	same(t, "leftovers", to.Workspace.Exists("gone") || to.Home.Exists(stagingFolder), "false")
}

func TestGitStillSeesWorkBesideBundlersPackages(t *testing.T) {
	var entry Entry
	entry.sortChanges(Detect(folderOf(t, "Gemfile.lock", ""), ".")[0], []byte("?? vendor/\x00"))
	same(t, "what git is told to ignore", entry.Unignored, "[vendor/bundle]")
}

func TestTheEnvFilesThatAnArchiveKeptAreNoPackages(t *testing.T) {
	in := Target{Workspace: folderOf(t,
		"node_modules/a/.env", "", "web/node_modules/a/lib/index.js", "", ".venv", "", "made/a", "")}
	must(t, os.Symlink("nowhere", string(in.Workspace.(safefs.Dir))+"/web/.venv"))
	entry := Entry{Outputs: []string{"node_modules", "web/node_modules", ".venv", "web/.venv", "a/.venv", "made"}}
	same(t, "what is left to copy", entry.WithoutInstalled(in).Outputs, "[node_modules a/.venv made]")
}

func TestAnInstallCannotReachPastItsEntry(t *testing.T) {
	outside := folderOf(t, "node_modules/secret", "")
	stated := Stated(nil, ".")
	for _, status := range []string{"!! ../node_modules,", "!! .git,", "!! a/.GIT/x,", "!! .,", " M old,", "?? new,"} {
		entry, err := collect(t, stated, status, func(*Draft) {})
		if err != nil || len(entry.Outputs) > 0 || !entry.ActsOutside {
			t.Errorf("%q: got %+v, %v", status, entry, err)
		}
	}
	_, err := collect(t, stated, "!! link/node_modules,", func(d *Draft) {
		must(t, os.Symlink(string(outside), string(d.Workspace)+"/link"))
	})
	if !errors.Is(err, safefs.ErrUnsafe) || !outside.Exists("node_modules/secret") {
		t.Errorf("an output behind a symlink: %v", err)
	}
	entry, err := collect(t, stated, "!! lib/made,", func(d *Draft) { write(t, d.Workspace, "lib/made", "") })
	must(t, err)
	to := SharedTarget{folderOf(t), folderOf(t), folderOf(t)}
	must(t, os.Symlink(string(outside), string(to.Workspace)+"/lib"))
	if added, err := entry.CopyTo(t.Context(), to, true); added || err != nil || outside.Exists("made") {
		t.Errorf("a copy behind a symlink: %v, %v", added, err)
	}
}
