package files

import (
	"bytes"
	"fmt"
	"testing"

	"foundry/worktree"
	"foundry/worktree/worktreetest"
)

func TestAnArchiveTellsWhatGitStatusWould(t *testing.T) {
	p := newProject(t, `mkdir src; echo 1 >a; echo 1 >src/b
		printf '.env\nout/\n' >.gitignore; echo '*.o' >src/.gitignore
		printf 'one\ntwo\n' >run.bat; printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 4\n' \
		5e46266be5fda8508117bfafcbb22d0e177a3b476ed603a39e47f1586b2ef4a3 >big`)
	box := p.NewBox("box")
	for _, step := range [][2]string{
		{"true", "1 false false"},
		{"mkdir out empty; touch .env out/x src/b.o; chmod 600 a", "1 false false"},
		{`printf 'one\r\ntwo\r\n' >run.bat; echo big >big`, "1 false false"},
		{"touch b.o", "1 false true"},
		{"rm b.o src/b", "1 false true"},
		{"echo 2 >src/b", "1 false true"},
		{"echo 1 >src/b; chmod +x a", "1 false true"},
	} {
		worktreetest.Shell(t, box.Dir(), step[0])
		wantContents(t, p, box, nil, step)
	}
}

func wantContents(t *testing.T, p worktreetest.Project, box worktreetest.Box, from []worktree.Source, step [2]string) {
	t.Helper()
	var file bytes.Buffer
	saved, err := sharedOf(box.Checkout).Save(t.Context(), &file, SaveOptions{Base: p.Base.Commit})
	noError(t, err)
	got, err := ReadSavedContents(t.Context(), box.Checkout, from, t.TempDir(), &file, saved)
	noError(t, err)
	changes := "?"
	if got.Uncommitted != nil {
		changes = fmt.Sprint(*got.Uncommitted)
	}
	if said := fmt.Sprintf("%d %t %s", len(got.Tips), got.Stashed, changes); said != step[1] {
		t.Errorf("after %q: tips, stash and changes are %s, want %s", step[0], said, step[1])
	}
}

func TestAnArchiveTellsOfItsIndexAndItsSubmodules(t *testing.T) {
	p := newProject(t, "mkdir src; echo 1 >a; echo 1 >src/b; echo '*.o' >.gitignore",
		"git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm lib")
	box := worktreetest.Box{Checkout: worktree.Checkout{Mirror: p.Mirror, ID: "1", Name: "box"}}
	var modules []worktree.Source
	noError(t, box.Add(t.Context(), p.Base.Commit, nil))
	noError(t, populate(t.Context(), box.Checkout, worktree.Layout{
		Tree: p.Base, Branch: "work", Filled: func(source worktree.Source) { modules = append(modules, source) },
	}))
	// The sandbox's git directories name the sandbox's paths, so the host's git gets only their indexes.
	const prelude = `G=$1 L=$1/modules/lib; stage() { GIT_INDEX_FILE=$1/index git update-index $2 $3 $4; }
		other=1234567890123456789012345678901234567890; `
	for _, step := range [][2]string{
		{"touch lib/x.o", "1 false false"},
		{"touch lib/new", "1 false true"},
		{"rm lib/new; echo 2 >lib/a", "1 false true"},
		{"echo 1 >lib/a; mkdir -p $L/refs/heads; echo $other >$L/refs/heads/side", "1 false ?"},
		{"mv $L/refs/heads/side $L/refs/stash", "1 true false"},
		{"rm $L/refs/stash src/b; stage $G --skip-worktree src/b", "1 false false"},
		{"cp $G/index $G/clean; stage $G --cacheinfo 100644,$other,a", "1 false true"},
		{"mv $G/clean $G/index; mv $L $G/moved; ln -s $G/moved $L", "1 false ?"},
		{"rm -r lib; mkdir lib", "1 false false"},
	} {
		worktreetest.Shell(t, box.Dir(), prelude+step[0], box.SandboxGitDir())
		wantContents(t, p, box, modules, step)
	}
}
