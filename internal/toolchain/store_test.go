package toolchain

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"foundry/internal/image/registries"
	"foundry/internal/safefs"
	"foundry/state"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func get(t *testing.T, s *Store, text string) Tool {
	t.Helper()
	tool, err := s.Get(t.Context(), wantOf(request(t, text)))
	check(t, err)
	return tool
}

func TestCommandsShareOneInstall(t *testing.T) {
	fake := &fakeInstaller{packages: map[string][]string{"nodejs": {"22.1.0", "22.10.0", "24.0.0"}}}
	home, want := state.Home(t.TempDir()), wantOf(request(t, "node 22"))
	stores := []*Store{openStore(t, home, fake), openStore(t, home, fake), openStore(t, home, fake)}
	var group errgroup.Group
	for _, s := range stores {
		group.Go(func() error {
			_, err := s.Get(t.Context(), want)
			return err
		})
	}
	check(t, group.Wait())
	node := get(t, stores[0], "node >=20")
	equal(t, "installs", fake.installed, []string{"conda/nodejs/22.10.0"})
	equal(t, "containers", len(fake.jobs), 2)

	links, err := filepath.Glob(filepath.Join(stores[0].Dir(node), ownPrograms, "*"))
	check(t, err)
	equal(t, "its own programs", links, []string{filepath.Join(stores[0].Dir(node), ownPrograms, "nodejs")})
}

func TestAnInstallerCanWriteNoEntry(t *testing.T) {
	fake := &fakeInstaller{packages: map[string][]string{"nodejs": {"24.0.0"}, "pnpm": {"9.0.0"}}}
	s := newStore(t, fake)
	get(t, s, "pnpm 9")
	equal(t, "installs", fake.installed, []string{"conda/nodejs/24.0.0", "npm/pnpm/9.0.0"})
	var mounts []string
	for _, job := range fake.jobs {
		for _, m := range job.Mounts {
			if !m.ReadOnly {
				mounts = append(mounts, fmt.Sprint(strings.TrimPrefix(m.Source, s.work()), job.Allow))
			}
		}
	}
	equal(t, "what each may write and reach", mounts,
		[]string{"/index[conda.test]", "/staging/conda=nodejs[conda.test]", "/staging/npm=pnpm[npm.test]"})
}

func TestAFailedInstallLeavesNothing(t *testing.T) {
	for _, failing := range []string{"--file", "--version"} {
		fake := &fakeInstaller{packages: map[string][]string{"jq": {"1.7"}}, failing: failing}
		s, want := newStore(t, fake), Want{Source: FromConda, Package: "jq", Check: []string{"jq", "--version"}}
		if _, err := s.Get(t.Context(), want); err == nil || !strings.Contains(err.Error(), "the disk is full") {
			t.Errorf("with %s failing: %v", failing, err)
		}
		left, err := filepath.Glob(s.Home.Cache("*/amd64/*/*jq"))
		check(t, err)
		equal(t, "what is left", left, nil)

		// A killed command leaves its staging folder.
		stale := "conda/jq/1.7/stale"
		check(t, write(s.work("staging", "conda=jq", stale), ""))
		fake.failing = ""
		_, err = s.Get(t.Context(), want)
		check(t, err)
		equal(t, "the stale file is stored", safefs.Exists(filepath.Join(s.Root(), stale)), false)
	}
}

func TestOnlyPlainNamesReachAnInstaller(t *testing.T) {
	fake := &fakeInstaller{}
	s := newStore(t, fake)
	for _, name := range []string{
		"", "..", "../go", "-c", "other::go", "https://x.test/go", "go=1", "go 1", "go[url=x]", "go*", "Go", "go\n",
		"x.tar.bz2", "x.conda", "x.tgz", "user/repo", "@scope", "@scope/../x", "@scope/a/b", "a+b", "npm:x",
	} {
		for _, want := range []Want{{Source: FromConda}, {Source: FromNPM, Refresh: true}} {
			want.Package = name
			if _, err := s.Get(t.Context(), want); err == nil || !strings.Contains(err.Error(), "plain name") {
				t.Errorf("%+v: %v", want, err)
			}
		}
	}
	equal(t, "containers", len(fake.jobs), 0)
	check(t, Want{Source: FromNPM, Package: yarnBerry}.check())
}

func TestLatestStaysUntilItIsRefreshed(t *testing.T) {
	fake := &fakeInstaller{hasNode: true, packages: map[string][]string{"npm": {"3.0.0", "1.0.0"}}}
	s := newStore(t, fake)
	get(t, s, "npm 3")
	equal(t, "latest, below a pinned version", get(t, s, "npm latest").Version, "1.0.0")
	fake.packages["npm"] = append(fake.packages["npm"], "2.0.0")
	equal(t, "latest, again", get(t, s, "npm latest").Version, "1.0.0")
	want := wantOf(request(t, "npm latest"))
	want.Refresh = true
	for range 2 {
		_, err := s.Get(t.Context(), want)
		check(t, err)
	}
	equal(t, "latest, refreshed", get(t, s, "npm latest").Version, "2.0.0")
	equal(t, "installs", fake.installed, []string{"npm/npm/3.0.0", "npm/npm/1.0.0", "npm/npm/2.0.0"})
}

func TestRemoveSparesWhatIsNeeded(t *testing.T) {
	fake := &fakeInstaller{packages: map[string][]string{"jq": {"1.7", "1.7.1"}}}
	s := newStore(t, fake)
	jq := Want{Source: FromConda, Package: "jq"}.at("1.7")
	check(t, s.Ensure(t.Context(), jq))
	entries, err := Entries(t.Context(), s.Home)
	check(t, err)
	if len(entries) != 2 || !entries[0].Holds(jq) || entries[0].Size == 0 || entries[1].Holds(jq) {
		t.Fatalf("the entries are %+v", entries)
	}
	remove := func(entry Entry, needed bool) bool {
		removed, err := Remove(t.Context(), s.Home, entry, func() (bool, error) { return needed, nil })
		check(t, err)
		_, err = os.Stat(entry.Dir)
		equal(t, "it is gone", errors.Is(err, os.ErrNotExist), removed)
		return removed
	}
	equal(t, "while it is open", []bool{remove(entries[0], false), remove(entries[1], false)}, []bool{false, false})
	check(t, s.Close())
	equal(t, "while a sandbox needs it", remove(entries[0], true), false)
	equal(t, "after that", []bool{remove(entries[0], false), remove(entries[1], false)}, []bool{true, true})
}

func TestWhereCondaForgeIs(t *testing.T) {
	alias := registries.Registry{Kind: "conda", Rule: "alias.test", URL: "https://alias.test/conda/"}
	other := registries.Registry{Kind: "conda-channel", Rule: "other.test", URL: "https://other.test/bioconda"}
	mirror := registries.Registry{Kind: "conda-channel", Rule: "mirror.test", URL: "https://mirror.test/conda-forge/"}
	for want, settings := range map[string][]registries.Registry{
		"https://prefix.dev/conda-forge[prefix.dev *.prefix.dev]": {other},
		"https://alias.test/conda/conda-forge[alias.test]":        {alias, other},
		"https://mirror.test/conda-forge[mirror.test]":            {alias, other, mirror},
	} {
		c, err := newStore(t, &fakeInstaller{registries: settings}).channel(t.Context())
		check(t, err)
		equal(t, "the channel and its hosts", fmt.Sprint(c.url, c.allow), want)
	}
}

func TestMicromambaMustHaveItsDigest(t *testing.T) {
	_, err := unpackMicromamba([]byte("BZh9"), platforms["amd64"].micromamba)
	if err == nil || !strings.Contains(err.Error(), "SHA-256") {
		t.Error(err)
	}
}

func TestNPMsAnswers(t *testing.T) {
	for _, text := range []string{
		`{"versions": ["1.0.0"], "dist-tags": {"latest": "1.0.0"}}`,
		`{"versions": "1.0.0", "dist-tags": {"latest": "1.0.0"}}`,
		`[{"versions": ["1.0.0"], "dist-tags": {"latest": "1.0.0"}}]`,
	} {
		known, _, err := readView([]byte(text))
		check(t, err)
		equal(t, text, known, list{Versions: []string{"1.0.0"}, Latest: "1.0.0"})
	}
	_, absent, err := readView([]byte(`{"error": {"code": "E404"}}`))
	check(t, err)
	equal(t, "it is absent", absent, true)
}
