package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"foundry/compose"
	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/hostpath"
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

func startAndCheck(ctx context.Context, box *record.Sandbox, engine backend.Backend) error {
	greeting, err := compose.Scripts(engine).StartAndHear(ctx, box.Container())
	if err != nil {
		return err
	}
	if err := crashpoint.At("launch.started"); err != nil || greeting == box.ID {
		return err
	}
	return checkMounted(ctx, box, engine)
}

// chownVolumes gives the main container's new volumes, which are root's, to its user.
func chownVolumes(ctx context.Context, box *record.Sandbox, engine backend.Backend, runtime plan.Runtime) error {
	const script = `for dir; do [ ! -O "$dir" ] || chown "$0" "$dir" || exit; done`
	uid, gid := plan.GuestIDs(runtime.Engine)
	helper := backend.Container{
		Name: "volumes", Image: box.Settings.ImageID, User: "0:0", WorkingDir: "/",
		Init: true, MayChown: true, HostUsers: runtime.Engine.Remapped,
		Entrypoint: []string{"sh", "-c"}, Command: []string{script, fmt.Sprintf("%d:%d", uid, gid)},
		Limits: backend.Limits{Memory: box.Settings.Memory, PIDs: box.Settings.PIDs},
	}
	for i, mount := range plan.VolumeMounts(box, box.Settings.Project.Volumes) {
		mount.Target, mount.ReadOnly = fmt.Sprint("/foundry/volumes/", i), false
		helper.Mounts, helper.Command = append(helper.Mounts, mount), append(helper.Command, mount.Target)
	}
	ctx, cancel := record.AnswerWithin(ctx, box, record.ScriptTimeout)
	defer cancel()
	output := &capture.Head{Limit: 4 << 10}
	code, err := compose.Scripts(engine).RunOnce(ctx, helper, box.Owner(), compose.Streams{Stdout: output, Stderr: output})
	if err == nil && code != 0 {
		err = fmt.Errorf("give the volumes to the sandbox's user: exit code %d: %s", code, bytes.TrimSpace(output.Bytes()))
	}
	return err
}

// checkVolumesIgnored names the volumes in which work could be mistaken for
// saved. It refuses one that the image brought unasked.
func checkVolumesIgnored(ctx context.Context, p *plan.Plan) error {
	box := p.Box
	for _, volume := range box.Settings.Project.Volumes {
		if rel, below := strings.CutPrefix(volume.Target, hostpath.Workspace+"/"); below {
			const ignored = `cd ` + hostpath.Workspace + ` && git check-ignore --quiet "./$1/file"`
			if code, err := Check(ctx, box, box.Container(), &capture.Head{}, ignored, rel); err != nil {
				return err
			} else if code != 0 && slices.Contains(p.ImageVolumes, volume.Target) {
				return p.HidesWork(volume.Target)
			} else if code != 0 {
				box.Host.Report.Warn("git doesn't ignore the volume %s: uncommitted files there are not seen on the host, and not kept in the trash", rel)
			}
		}
	}
	return nil
}
