package worktree

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"foundry/internal/fileops"
)

func TestTheCopyOfTheRefsHoldsNothingButRefs(t *testing.T) {
	id := strings.Repeat("a", 40)
	copied := func(head string) map[string]string {
		files := map[string]string{}
		for _, file := range filesOf(fileops.Refs{Top: []string{"rebase-merge", "config"}, Values: map[string]string{
			"HEAD": head, "refs/heads/good": id, "refs/stash": id, "refs/heads/x.lock": id, "refs/heads/a\nb": id,
			"refs/heads/text": "\x1b[2J", "../outside": id,
		}}) {
			if file.content != nil {
				files[file.name] = string(file.content)
			}
		}
		return files
	}
	want := map[string]string{
		seenFile: "", "rebase-merge": "", "packed-refs": id + " refs/heads/good\n" + id + " refs/stash\n",
	}
	if diff := cmp.Diff(want, copied("ref: refs/heads/../../outside")); diff != "" {
		t.Error(diff)
	}
	for _, head := range []string{id, "ref: refs/heads/good"} {
		if got := copied(head)["HEAD"]; got != head+"\n" {
			t.Errorf("HEAD is %q, want %q", got, head)
		}
	}
}
