package diff

import (
	"context"
	"io"
	"strings"
	"testing"

	"foundry/worktree/worktreetest"
)

func TestADiffTakesOnlyATreeThatTheSandboxSentAndThatCanBeListed(t *testing.T) {
	p := worktreetest.NewProject(t, "echo 1 >a")
	mirror, box := p.Cloned, p.NewBox("box")
	const small = `tree=$(printf '100644 blob %s\tnew\n' $(echo "$0" | git hash-object -w --stdin) | git mktree); `
	const send = "echo; echo $tree; echo $tree | git pack-objects --revs --stdout -q"
	for _, c := range []struct{ gitDir, script, warning string }{
		{".", "git init -q --bare; " + small + send, ""},
		{".", "git init -q --bare; " + worktreetest.TreeBomb + "tree=$bomb; " + send, "more than the limit"},
		{mirror.WorkDir(), small + "echo; echo $tree; git pack-objects --stdout -q </dev/null", "did not send"},
	} {
		answer := worktreetest.ShellWith(t, t.TempDir(), c.script, "GIT_DIR="+c.gitDir)
		guest := func(_ context.Context, _ io.Reader, stdout io.Writer, _ string, _ ...string) error {
			_, err := io.WriteString(stdout, answer)
			return err
		}
		review, err := ReviewWork(t.Context(), box.Checkout, guest, p.Base, p.Base, NoPatch)
		worktreetest.NoError(t, err)
		warnings := strings.Join(review.Warnings, "\n")
		if shown := len(review.Uncommitted.Files) > 0; shown != (c.warning == "") || !strings.Contains(warnings, c.warning) {
			t.Errorf("want the warning %q, got %q and %d files", c.warning, warnings, len(review.Uncommitted.Files))
		}
	}
}
