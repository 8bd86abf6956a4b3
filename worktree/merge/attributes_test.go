//go:build acceptance

package merge

import (
	"fmt"
	"path/filepath"
	"testing"

	"foundry/worktree/worktreetest"
)

func TestMergeReadsAttributesAsGitDoes(t *testing.T) {
	const (
		top, bottom = "sed -i 1s/1/top/ d/data", "sed -i 9s/9/bottom/ d/data"
		crlf        = "echo 'data eol=crlf' >.gitattributes;"
		look        = "git ls-files --stage --eol; git status --porcelain; cat d/data"
	)
	for what, c := range map[string]struct{ attributes, ours, theirs string }{
		"-merge":                  {"data -merge", top, bottom},
		"binary":                  {"data binary", top, bottom},
		"ours":                    {"data merge=ours", top, bottom},
		"union":                   {"data merge=union", "echo ours >>d/data", "echo theirs >>d/data"},
		"eol kept":                {"data eol=crlf", top, bottom},
		"eol set":                 {"", "touch own", crlf + bottom},
		"eol set, both edit":      {"", top, crlf + bottom},
		"eol set, fast-forward":   {"", "", crlf + bottom},
		"eol unset":               {"data eol=crlf", "touch own", "echo >.gitattributes;" + bottom},
		"eol unset, fast-forward": {"data eol=crlf", "", "echo >.gitattributes;" + bottom},
	} {
		t.Run(what, func(t *testing.T) {
			p := newProject(t, "mkdir d; seq 9 >d/data; echo '"+c.attributes+"' >.gitattributes")
			box := p.NewBox("box")
			tip := box.Commit(c.theirs)
			if p.Sh("git config merge.ours.driver true"); c.ours != "" {
				p.Sh(c.ours + "; git add -A; git commit -qm ours")
			}
			p.Sh("cp -a . ../oracle")
			want := worktreetest.Shell(t, filepath.Join(p.Top, "../oracle"), fmt.Sprintf(`git status -s >/dev/null
				git fetch -q %q %s; git merge -q -m merged %[2]s >&2 || :; `+look, p.Mirror.WorkDir(), tip))
			if merged, err := mergeBox(box, Request{}); merged.Result != Conflicted {
				noError(t, err)
			}
			wantOutput(p, look, want)
		})
	}
}
