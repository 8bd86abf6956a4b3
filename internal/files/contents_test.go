package files

import (
	"bytes"
	"fmt"
	"testing"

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
		var file bytes.Buffer
		saved, err := sharedOf(box.Checkout).Save(t.Context(), &file, SaveOptions{Base: p.Base.Commit})
		noError(t, err)
		got, err := ReadSavedContents(t.Context(), box.Checkout, t.TempDir(), &file, saved)
		noError(t, err)
		if said := fmt.Sprint(len(got.Tips), got.Stashed, *got.Uncommitted); said != step[1] {
			t.Errorf("after %q: tips, stash and changes are %s, want %s", step[0], said, step[1])
		}
	}
}
