package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"foundry/compose"
	"foundry/internal/timing"
)

// greet is the first thing that the container runs. It prints the sandbox's id
// if it can see and write its mounts, and otherwise an empty line. That spares
// an exec, which the engine would not run at the same time as the relay's.
const greet = `set -- /workspace/*
[ -e "$1" ] && [ -s /workspace/.git ] && [ -w /workspace ] && [ -w "$HOME" ] && read -r id <` + GuestEtc + `/` + idFile + ` || id=
echo "$id"
`

// checkMounted looks closer at a container that didn't greet. An engine mounts
// a folder that it can't see as an empty one, and says nothing.
func (b *Sandbox) checkMounted(ctx context.Context, engine *compose.Engine) error {
	defer timing.Step(ctx, "check the mounts")()
	const script = `read -r id <` + GuestEtc + `/` + idFile + ` && [ "$id" = "$1" ] && [ -s /workspace/.git ] || exit 3
[ -e "/workspace/$2" ] || [ -L "/workspace/$2" ] || exit 3
[ -w /workspace ] && [ -w "$HOME" ] || exit 4`
	entries, err := os.ReadDir(b.Checkout().Dir())
	if err != nil {
		return err
	}
	witness := ""
	if at := slices.IndexFunc(entries, func(e os.DirEntry) bool { return e.Name() != ".git" && utf8.ValidString(e.Name()) }); at >= 0 {
		witness = entries[at].Name()
	}
	output := &Capture{Limit: 4 << 10}
	code, err := engine.Run(ctx, b.Container(), compose.Command{Args: []string{"sh", "-c", script, "sh", b.ID, witness}}, compose.Streams{Stdout: output, Stderr: output})
	switch {
	case err != nil, code == 0:
		return err
	case code == 3 && exists(filepath.Join(b.Checkout().Dir(), witness)):
		return engine.Unseen(errors.New("its mounts are empty"))
	case code == 3:
		return b.checkMounted(ctx, engine) // the witness was deleted meanwhile
	case code == 4:
		return engine.Unseen(errors.New("the sandbox's user can't write its mounts"))
	}
	return fmt.Errorf("the first command in the container failed with exit code %d: %s", code, bytes.TrimSpace(output.Bytes()))
}
