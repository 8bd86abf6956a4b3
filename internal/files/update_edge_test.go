//go:build acceptance

package files

import "testing"

// These need no engine, and are too many for the quick tests.
func TestKindsOfUpdate(t *testing.T) {
	const outdated = " changed while the update was prepared"
	const squashed = "edit a 1 one; save one; edit a '1 one' two; save two; git tag squashed; edit b 21 own; save own"
	for _, c := range []updateCase{
		{name: "nothing of its own", main: "chmod +x a; ln -s a link; git rm -qr d", own: "rm b",
			look: "test -x a; test ! -e d; readlink link", want: "fast_forward\nmain\nfirst\n D b\na"},
		{name: "a rename", main: "git mv a c", own: "edit a 5 own; save own; edit a 9 draft",
			look: "grep ' ' c", want: "rebased\nown\nmain\nfirst\n M c\n5 own\n9 draft"},
		{name: "merge", main: "edit a 1 main", own: "edit a 5 own; save own; edit a 9 draft", merge: true,
			look: "git log -1 --format=%s HEAD^2; grep ' ' a",
			want: "merged\nMerge branch 'main' into main\nown\nfirst\n M a\nmain\n1 main\n5 own\n9 draft"},
		{name: "a change made in a merge commit", main: "edit a 1 main",
			own: "git switch -qc side; edit b 21 side; save side; git switch -q main\n" +
				"git merge -q --no-ff --no-commit side; edit b 30 kept; save join",
			look: "grep ' ' b", want: "merged\nMerge branch 'main' into main\njoin\nfirst\n21 side\n30 kept"},
		{name: "squashed", main: "edit a 1 'one two'; save squash; edit a '1 one two' three", own: squashed,
			look: "head -1 a", want: "rebased\nown\nmain\nsquash\nfirst\n1 one two three"},
		{name: "squashed, with merge", main: "edit a 1 'one two'; save squash; edit a '1 one two' three", own: squashed,
			merge: true, look: "head -1 a",
			want: "merged\nMerge branch 'main' into main\nown\ntwo\none\nfirst\n1 one two three"},
		{name: "sparse", main: "edit a 1 main; echo main >d/new", own: "git sparse-checkout set --cone",
			look: "test ! -e d; head -1 a", want: "fast_forward\nmain\nfirst\n1 main"},
		{name: "line endings", main: "echo 'a eol=crlf' >.gitattributes; edit a 1 main",
			look: `head -1 a | tr '\r' R`, want: "fast_forward\nmain\nfirst\n1 mainR"},
		{name: "a folder that became a symlink", main: "edit a 1 main", own: "mv d e; ln -s e d",
			want: "fast_forward\nmain\nfirst\n D d/.gitattributes\n D d/log\n?? d\n?? e/"},
		{name: "a conflict in a merge", main: "edit a 1 main", own: "edit a 1 own; save own", merge: true, want: "a"},
		{name: "a conflict that is only staged", main: "edit a 1 main", own: "edit a 1 own; git add a; seq 20 >a",
			want: "uncommitted a"},
		{name: "deleted there, edited here", main: "git rm -q a", own: "edit a 1 own", want: "uncommitted a"},
		{name: "unresolved", main: "edit b 21 main",
			own:  "edit a 1 one; git stash -q; edit a 1 two; save two; git stash pop -q || true",
			want: "it has an unresolved conflict in a"},
		{name: "an overlooked edit", main: "edit a 1 main",
			own: "git update-index --assume-unchanged a; edit a 9 hidden", want: "a" + outdated},
		{name: "deleted meanwhile", main: "edit a 1 main", meanwhile: "rm a", want: "a" + outdated},
		{name: "made meanwhile", main: "echo main >new", meanwhile: "echo own >new", want: "new" + outdated},
		{name: "staged meanwhile", main: "edit a 1 main", meanwhile: "edit b 21 own; git add b",
			want: "the index" + outdated},
		{name: "committed meanwhile", main: "edit a 1 main", meanwhile: "edit b 21 own; save own",
			want: "HEAD" + outdated},
		{name: "a git at work", main: "edit a 1 main", meanwhile: "touch $GIT_DIR/index.lock",
			want: "its repository, which is locked by index.lock, may have" + outdated},
	} {
		t.Run(c.name, c.run)
	}
}

func TestACommitBeforeTheDraftIsNoConflict(t *testing.T) {
	updateCase{
		main: "edit a 1 main", justBefore: "edit a 1 own; save own", want: "HEAD changed while the update was prepared",
	}.run(t)
}
