package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"unicode/utf8"

	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/timing"
)

const mountedScript = plan.GitFileHolds + `
read -r id <` + record.GuestEtc + `/` + record.IDFile + ` && [ "$id" = "$1" ] && [ -s /workspace/.git ] || exit 3
[ -e "/workspace/$2" ] || [ -L "/workspace/$2" ] || exit 3
[ -w /workspace ] && [ -w "$HOME" ] || exit 4
git_file_holds || exit 5`

// checkMounted looks closer at a container that didn't greet. An engine mounts
// a folder that it can't see as an empty one, and says nothing.
func checkMounted(ctx context.Context, box *record.Sandbox, engine backend.Backend) error {
	defer timing.Step(ctx, "check the mounts")()
	files := safefs.Dir(box.Checkout().Dir())
	entries, err := files.ReadDir(".")
	if err != nil {
		return err
	}
	witness := "."
	if at := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return e.Name() != ".git" && utf8.ValidString(e.Name()) }); at >= 0 {
		witness = entries[at].Name()
	}
	output := &capture.Head{Limit: 4 << 10}
	code, err := Check(ctx, box, box.Container(), output, "exec 2>&1\n"+mountedScript, box.ID, witness)
	switch {
	case err != nil, code == 0:
		return err
	case code == 3 && files.Exists(witness):
		return backend.Unseen(box.Docker.Endpoint, errors.New("its mounts are empty"))
	case code == 3:
		return checkMounted(ctx, box, engine) // the witness was deleted meanwhile
	case code == 4:
		return backend.Unseen(box.Docker.Endpoint, errors.New("the sandbox's user can't write its mounts"))
	case code == 5:
		exposed := fault.New(fault.Engine, "%s could write the host's .git file, as /workspace/.git or as .GIT", box.Name).
			Hint("update Docker, or set FOUNDRY_HOME to a folder on a disk that tells upper from lower case")
		return errors.Join(exposed, engine.Stop(context.WithoutCancel(ctx), box.Container(), 0))
	}
	return fmt.Errorf("the first command in the container failed with exit code %d: %s", code, bytes.TrimSpace(output.Bytes()))
}
