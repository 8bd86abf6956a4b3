package gitindex_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"foundry/internal/git"
	"foundry/internal/gitindex"
	"foundry/internal/safefs"
	"foundry/worktree/worktreetest"
)

func TestAnIndexOfAnyFormIsListedAsGitListsIt(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		dir := worktreetest.NewHome(t) + "/app"
		worktreetest.NoError(t, os.Mkdir(dir, 0o755))
		worktreetest.Shell(t, dir, `git init -q --object-format=`+format+`; mkdir in out; long=$(printf %0200d 0)
			touch a ab abc abcd abcde abcdef abcdefg abcdefgh in/$long in/z out/file 'ü
line'; git add .; git commit -qm one`)
		for _, change := range []string{
			"touch new; git add --intent-to-add new",
			"git update-index --index-version 4; git update-index --untracked-cache; git status",
			"git update-index --split-index; echo edit >a; touch later; git -c splitIndex.maxPercentChange=100 add .",
			"git update-index --no-split-index; git sparse-checkout set --cone --sparse-index in",
		} {
			worktreetest.Shell(t, dir, change)
			want := git.Fields(worktreetest.Shell(t, dir, "git ls-files -z --sparse"))
			worktreetest.NoError(t, safefs.In(dir, func(root *safefs.Root) error {
				var got []string
				worktreetest.NoError(t, gitindex.EachName(root, ".git/index", func(name string) error {
					// A split index has a nameless entry for each one that it replaces.
					if name != "" {
						got = append(got, name)
					}
					return nil
				}))
				slices.Sort(got)
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("%s, after %s, -git +got:\n%s", format, change, diff)
				}
				return nil
			}))
			if strings.Contains(change, "sparse") && !slices.Contains(want, "out/") {
				t.Errorf("the index is not sparse: %q", want)
			}
		}
	}
}

func TestACutOrUnknownIndexIsNotTakenForWhole(t *testing.T) {
	dir := worktreetest.NewHome(t) + "/app"
	worktreetest.NoError(t, os.Mkdir(dir, 0o755))
	worktreetest.Shell(t, dir, "git init -q; touch one two; git add .")
	whole, err := os.ReadFile(dir + "/.git/index")
	worktreetest.NoError(t, err)
	read := func(index []byte) error {
		worktreetest.NoError(t, os.WriteFile(dir+"/index", index, 0o644))
		return safefs.In(dir, func(root *safefs.Root) error {
			return gitindex.EachName(root, "index", func(string) error { return nil })
		})
	}
	extended := func(kind string) []byte {
		return slices.Concat(whole[:len(whole)-20], []byte(kind+"\x00\x00\x00\x00"), make([]byte, 20))
	}
	worktreetest.NoError(t, read(whole))
	worktreetest.NoError(t, read(extended("NEWS")))
	version5 := bytes.Replace(whole, []byte("DIRC\x00\x00\x00\x02"), []byte("DIRC\x00\x00\x00\x05"), 1)
	bad := [][]byte{extended("news"), version5}
	for length := range whole {
		bad = append(bad, whole[:length])
	}
	for _, index := range bad {
		if read(index) == nil {
			t.Errorf("%q was read", index)
		}
	}
}
