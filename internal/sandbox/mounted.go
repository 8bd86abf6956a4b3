package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"unicode/utf8"

	"foundry/compose"
	"foundry/internal/fault"
	"foundry/internal/safefs"
	"foundry/internal/timing"
	"foundry/worktree"
)

// gitFileHolds is a shell function that fails if the host's .git file is within
// the agent's reach: an engine may drop a mount that lies in another, and a disk
// that ignores case may lead past it. It opens the file to find out, since
// BusyBox's test -w looks only at the mode.
const gitFileHolds = `writable() { (: >>"$1") 2>/dev/null; }
git_file_holds() {
	read -r line </workspace/.git && [ "$line" = "gitdir: ` + worktree.GuestGitDir + `" ] && ! writable /workspace/.git || return
	[ -f /workspace/.GIT ] || return 0
	read -r line </workspace/.GIT
	case $line in "gitdir: ` + worktree.GuestGitDir + `") ! writable /workspace/.GIT ;; gitdir:*) false ;; esac
}
`

// greet is the first thing that the container runs. It prints the sandbox's id
// if it can see and write its mounts, and otherwise an empty line. That spares
// an exec, which the engine would not run at the same time as the relay's.
const greet = `set -- /workspace/*
` + gitFileHolds + `[ -e "$1" ] && git_file_holds && [ -w /workspace ] && [ -w "$HOME" ] &&
	read -r id <` + GuestEtc + `/` + idFile + ` || id=
echo "$id"
`

const mountedScript = gitFileHolds + `
read -r id <` + GuestEtc + `/` + idFile + ` && [ "$id" = "$1" ] && [ -s /workspace/.git ] || exit 3
[ -e "/workspace/$2" ] || [ -L "/workspace/$2" ] || exit 3
[ -w /workspace ] && [ -w "$HOME" ] || exit 4
git_file_holds || exit 5`

// checkMounted looks closer at a container that didn't greet. An engine mounts
// a folder that it can't see as an empty one, and says nothing.
func (b *Sandbox) checkMounted(ctx context.Context, engine *compose.Engine) error {
	defer timing.Step(ctx, "check the mounts")()
	files := safefs.Dir(b.Checkout().Dir())
	entries, err := files.ReadDir(".")
	if err != nil {
		return err
	}
	witness := "."
	if at := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return e.Name() != ".git" && utf8.ValidString(e.Name()) }); at >= 0 {
		witness = entries[at].Name()
	}
	output := &Capture{Limit: 4 << 10}
	code, err := b.check(ctx, b.Container(), output, "exec 2>&1\n"+mountedScript, b.ID, witness)
	switch {
	case err != nil, code == 0:
		return err
	case code == 3 && files.Exists(witness):
		return engine.Unseen(errors.New("its mounts are empty"))
	case code == 3:
		return b.checkMounted(ctx, engine) // the witness was deleted meanwhile
	case code == 4:
		return engine.Unseen(errors.New("the sandbox's user can't write its mounts"))
	case code == 5:
		exposed := fault.New(fault.Engine, "%s could write the host's .git file, as /workspace/.git or as .GIT", b.Name).
			Hint("update Docker, or set FOUNDRY_HOME to a folder on a disk that tells upper from lower case")
		return errors.Join(exposed, engine.Kill(context.WithoutCancel(ctx), b.Container()))
	}
	return fmt.Errorf("the first command in the container failed with exit code %d: %s", code, bytes.TrimSpace(output.Bytes()))
}
