package confine

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"foundry/internal/audit"
	"foundry/internal/fault"
	"foundry/state"
)

const firstRun, secondRun = "20260101-100000-AAAAAA", "20260102-100000-BBBBBB"

// quarantineBench has a project, and a quarantine whose two runs have their folders for it in $A and $B.
type quarantineBench struct {
	*testing.T
	home state.Home
	dir  string
}

func newQuarantineBench(t *testing.T, script string) quarantineBench {
	b := quarantineBench{t, state.Home(t.TempDir()), state.Follow(t.TempDir()).End}
	b.sh(`(umask 077; mkdir -p "$A" "$B"); umask 022; ` + script)
	return b
}

func (b quarantineBench) sh(script string) {
	b.Helper()
	cmd, top := exec.Command("sh", "-ec", script), QuarantineDir(b.home)
	cmd.Dir, cmd.Env = b.dir, append(os.Environ(),
		"A="+filepath.Join(top, firstRun, b.dir), "B="+filepath.Join(top, secondRun, b.dir), "Q="+top)
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v: %s", script, err, out)
	}
}

// restore returns each item's name, with the code of its error.
func (b quarantineBench) restore(names ...string) string {
	chosen, err := ChooseQuarantined(b.home, names)
	if err != nil {
		return string(fault.CodeOf(err))
	}
	var results []string
	for _, item := range chosen {
		result := strings.TrimPrefix(item.Path, b.dir+"/")
		if err := item.Restore(b.Context(), b.home, nil); err != nil {
			result += ":" + string(fault.CodeOf(err))
		}
		results = append(results, result)
	}
	return strings.Join(results, " ")
}

func (b quarantineBench) want(got, want string) {
	b.Helper()
	if got != want {
		b.Errorf("got %q, want %q", got, want)
	}
}

func TestRestoreOverwritesNothingAndFollowsNoSymlink(t *testing.T) {
	b := newQuarantineBench(t, `mkdir "$A/.vscode" "$A/.idea" elsewhere .idea; mkdir -m 700 "$A/sub" "$A/.ssh"
		for name in .envrc .bashrc .zshrc .vscode/a .idea/a .idea/b sub/.envrc .ssh/config; do
			echo new >"$A/$name"
		done
		ln -s target "$A/.vimrc.quarantined-ABCD2345"
		echo mine >.envrc; echo mine >.idea/a; ln -s elsewhere/x .bashrc; ln -s elsewhere sub`)
	b.want(b.restore(firstRun), ".bashrc:already_exists .envrc:already_exists .idea/a:already_exists .idea/b "+
		".ssh/config .vimrc .vscode .zshrc sub/.envrc:refused")
	b.sh(`test "$(cat .envrc .idea/a .idea/b .vscode/a .zshrc | tr -d '\n')" = mineminenewnewnew
		test -z "$(ls -A elsewhere)"; test "$(readlink .vimrc)" = target; ls -ld .ssh | grep '^drwx------'
		rm .envrc .bashrc .idea/a sub`)
	b.want(b.restore(b.dir), ".bashrc .envrc .idea/a sub/.envrc")
	b.sh(`test ! -e "$Q/` + firstRun + `"`)
	b.want(b.restore(firstRun), "not_found")
}

func TestRestoreDoesNotGuessBetweenVersions(t *testing.T) {
	b := newQuarantineBench(t, `echo first >"$A/.envrc"; echo second >"$B/.envrc"; echo third >quarantined-ABCD2345`)
	b.want(b.restore(b.dir+"/.envrc"), "usage")
	b.want(b.restore(""), "not_found")
	b.want(b.restore(filepath.Join(QuarantineDir(b.home), secondRun, b.dir, ".envrc")), ".envrc")
	if err := audit.Append(RecordDir(b.home), audit.Event{
		Kind: audit.Exec, Reason: ReasonQuarantined, Path: b.dir + "/.zshrc",
		Detail: "moved to " + b.dir + "/quarantined-ABCD2345",
	}); err != nil {
		t.Fatal(err)
	}
	b.want(b.restore(b.dir+"/.zshrc"), ".zshrc")
	b.sh(`grep second .envrc; grep third .zshrc; grep first "$A/.envrc"`)
}
