package files

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"foundry/internal/git"
	"foundry/internal/guest"
	"foundry/worktree"
	"foundry/worktree/update"
	"foundry/worktree/worktreetest"
)

type drafter struct{ worktreetest.Box }

func (drafter) CopyOut(_ context.Context, path string, use func(io.Reader) error) error {
	return git.Connect(func(to io.Writer) error { return guest.Pack(to, path) }, use)
}

// An updateCase runs main in the user's checkout and commits that, and runs own in the sandbox. want is what look
// prints there after the update, or else what has stopped it.
type updateCase struct {
	name, main, own string
	// justBefore and meanwhile run in the sandbox before and after the draft.
	justBefore, meanwhile string
	merge                 bool
	look, want            string
}

// updateScript begins each script: `edit FILE N` changes a line, and `save MESSAGE` commits all.
const updateScript = `edit() { sed "s/^$2\$/$2 $3/" $1 >$1.new; mv $1.new $1; }
save() { git add -A; git commit -qm "$1"; }
`

func (c updateCase) run(t *testing.T) {
	p := newProject(t, `seq 20 >a; seq 21 40 >b; mkdir d; echo 1 >d/log; echo 'log merge=union' >d/.gitattributes
		echo '*.o' >.gitignore`)
	box := p.NewBox("box")
	onto := p.Sh(updateScript + "{ " + c.main + "; } >&2; save main; git rev-parse HEAD")
	noError(t, p.Mirror.Update(t.Context(), git.Transfer{}))
	box.Inside(updateScript + c.own)
	now, err := box.Sync(t.Context(), box)
	noError(t, err)
	request := update.Request{
		Branch: now.Branch, Head: now.Sandbox, Target: "main", Onto: onto, Merge: c.merge,
		Squashed:  box.Inside("git for-each-ref '--format=%(objectname)' refs/tags/squashed"),
		Committer: worktree.Identity{Name: "t", Email: "t@t.test"},
	}
	const everything = "git for-each-ref; git ls-files -s; git diff; git status --porcelain --ignored"
	rewinder := Rewinder{Checkout: box.Checkout, Staging: t.TempDir()}
	before := box.Inside(updateScript + "{ :; " + c.justBefore + "\n} >&2; " + everything)
	staged, err := rewinder.StageUpdate(t.Context(), drafter{box}, request)
	if after := box.Inside(everything); after != before {
		t.Fatalf("a draft has changed the sandbox from\n%s\nto\n%s", before, after)
	}
	got := strings.Join(append(staged.Conflicts, staged.InTheWay...), " ")
	if err == nil && got == "" {
		box.Inside(updateScript + c.meanwhile)
		var plan RewindPlan
		if plan, err = staged.Plan(t.Context(), nil); err == nil {
			warnings, err := rewinder.Apply(t.Context(), plan)
			noError(t, err)
			const look = "git fsck --no-dangling; git log --first-parent --format=%s; git status --porcelain\n"
			got = strings.Join(warnings, "") + string(staged.Kind) + "\n" + box.Inside(look+c.look)
		}
	}
	switch {
	case err != nil:
		got = err.Error()
	case staged.Uncommitted:
		got = "uncommitted " + got
	case len(staged.InTheWay) > 0:
		got = "in the way " + got
	}
	if got != c.want || errors.Is(err, ErrOutdated) != strings.HasSuffix(c.want, ErrOutdated.Error()) {
		t.Errorf("got\n%s\nwant\n%s", got, c.want)
	}
}

func TestAnUpdateKeepsUncommittedWorkAsItIs(t *testing.T) {
	updateCase{
		main: "edit a 1 main; echo main >>d/log; git rm -q b; echo same >same; mkdir b; echo new >b/new",
		own: `edit a 5 own; echo own >>d/log; save own; edit a 10 staged; git add a; edit a 15 unstaged
			echo same >same; echo draft >draft; echo out >x.o; echo later >later; git add -N later`,
		meanwhile: "echo more >>draft; touch -t 200101010000 .gitignore; git status",
		look:      "grep ' ' a; git diff --cached -U0 | tail -1; cat d/log b/new draft x.o; git reflog -1 --format=%gn",
		want: "rebased\nown\nmain\nfirst\nMM a\n A later\n?? draft\n1 main\n5 own\n10 staged\n15 unstaged\n" +
			"+10 staged\n1\nmain\nown\nnew\ndraft\nmore\nout\nfoundry",
	}.run(t)
}

func TestAnUpdateNamesWhatStopsIt(t *testing.T) {
	for _, c := range []updateCase{
		{name: "commits", main: "edit a 1 main; edit b 21 main", own: "edit a 1 own; edit b 21 own; save own",
			want: "a b"},
		{name: "unstaged", main: "edit a 1 main", own: "edit a 1 own", want: "uncommitted a"},
		{name: "untracked and ignored", main: "echo main | tee new x.o dir; git add -f x.o; mkdir f; echo main >f/f",
			own: "mkdir dir; echo own | tee new x.o f dir/y.o", want: "in the way dir/y.o f new x.o"},
		{name: "an edit meanwhile", main: "edit a 1 main", meanwhile: "edit a 9 late",
			want: "a changed while the update was prepared"},
	} {
		t.Run(c.name, c.run)
	}
}
