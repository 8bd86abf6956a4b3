package diff

import (
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/git"
	"foundry/worktree/worktreetest"
)

func TestASquashIsFoundByItsChanges(t *testing.T) {
	dir := t.TempDir()
	worktreetest.ShellWith(t, dir, `git init -q -b base
		commit() { git add -A; git commit -qm $1; git tag $1; }
		edit() { sed "$1" a >b; mv b a; }
		seq 20 >a; seq 50 >old; printf '\0a' >binary; commit first
		edit 's/^5$/five/'; mv old new; commit one
		printf '\0b' >binary; commit two
		edit 's/^five$/ five/'; commit indented
		git checkout -q one; printf '\0c' >binary; commit other-binary
		git checkout -q one; git checkout -q first .; rm new; commit undone
		git checkout -q first; edit 's/^7$/seven/;1d'; commit teammate
		git cherry-pick one two; git tag rebased
		git reset -q --soft teammate; echo amended >extra; commit squashed
		edit 's/^five$/later/'; commit later`)
	g := git.Repo{Dir: filepath.Join(dir, ".git")}
	ids := map[string]string{}
	refs, err := g.Refs(t.Context(), git.Tags)
	noError(t, err)
	for ref, id := range refs {
		ids[strings.TrimPrefix(ref, git.Tags)] = id
	}
	for _, c := range []struct{ tip, branch, want string }{
		{"two", "teammate", ""}, {"two", "rebased", "two"}, {"two", "later", "two"},
		{"indented", "later", "two"}, {"other-binary", "later", "one"}, {"undone", "teammate", ""},
		{"undone", "later", "one"},
	} {
		got, err := Squashed(t.Context(), g, ids["first"], ids[c.tip], []string{ids[c.branch]})
		if noError(t, err); got != ids[c.want] {
			t.Errorf("%s has %s up to %q, want %q", c.branch, c.tip, got, c.want)
		}
	}
}
