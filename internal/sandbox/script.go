package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"foundry/compose"
	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/hostpath"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/state"
)

// ownScript is the command line for one of foundry's own scripts. The agent can
// write the folders that lead the sandbox's PATH, so the shell is named by its
// path, and the image's own folders come first.
func ownScript(ctx context.Context, box *record.Sandbox, script string, args ...string) ([]string, error) {
	image, err := plan.InspectImage(ctx, box)
	if err != nil {
		return nil, err
	}
	script = `PATH=$1:$PATH; shift` + "\n" + script
	return append([]string{image.Sh, "-c", script, "sh", readOnlyPath(box, image)}, args...), nil
}

// readOnlyPath is the image's PATH, less the folders that the sandbox can write.
func readOnlyPath(box *record.Sandbox, image plan.ImageFacts) string {
	writable := []string{hostpath.Workspace, hostpath.GuestHome, "/foundry", "/tmp", "/var/tmp", "/run", "/var/run", "/dev"}
	writable = append(writable, image.Volumes...)
	for _, mount := range box.Settings.Mounts {
		if !mount.ReadOnly {
			writable = append(writable, mount.Target)
		}
	}
	for _, volume := range box.Settings.Project.Volumes {
		writable = append(writable, volume.Target)
	}
	dirs := slices.DeleteFunc(strings.Split(image.Path, ":"), func(dir string) bool {
		return !path.IsAbs(dir) ||
			slices.ContainsFunc(writable, func(top string) bool { return state.Within(path.Clean(dir), top) })
	})
	return strings.Join(append(dirs, path.Dir(image.Sh)), ":")
}

// Check runs a quick script of foundry's own in a container that is running, and returns its exit code.
func Check(ctx context.Context, box *record.Sandbox, container backend.ID, output *capture.Head, script string, args ...string) (int, error) {
	ctx, cancel := record.AnswerWithin(ctx, box, record.CheckTimeout)
	defer cancel()
	argv, err := ownScript(ctx, box, script, args...)
	if err != nil {
		return 0, err
	}
	process, err := StartExec(ctx, box, container, compose.Command{Args: argv}, false)
	if err != nil {
		return 0, err
	}
	return process.Wait(ctx, compose.Streams{Stdout: output})
}

// Script runs one of foundry's own shell scripts on the sandbox's files: in its
// container, or if that isn't running, in a passing one with no network.
func Script(ctx context.Context, box *record.Sandbox, stdin io.Reader, stdout io.Writer, script string, args ...string) error {
	ctx, cancel := record.AnswerWithin(ctx, box, record.ScriptTimeout)
	defer cancel()
	stderr := &capture.Head{Limit: 4 << 10}
	streams := compose.Streams{Stdin: stdin, Stdout: stdout, Stderr: stderr}
	argv, err := ownScript(ctx, box, script, args...)
	if err != nil {
		return err
	}
	code := 0
	process, err := StartExec(ctx, box, box.Container(), compose.Command{Args: argv}, stdin != nil)
	if err == nil {
		code, err = process.Wait(ctx, streams)
	} else if errors.Is(err, backend.ErrNotRunning) {
		code, err = runInHelper(ctx, box, argv, streams)
	}
	if err == nil && code != 0 {
		return &ScriptError{Code: code, Stderr: string(bytes.TrimSpace(stderr.Bytes()))}
	}
	return err
}

// ScriptError is a script that ran and failed. Its text is the sandbox's.
type ScriptError struct {
	Code   int
	Stderr string
}

func (e *ScriptError) Error() string {
	return fmt.Sprintf("exit code %d in the sandbox: %s", e.Code, e.Stderr)
}

func runInHelper(ctx context.Context, box *record.Sandbox, argv []string, streams compose.Streams) (int, error) {
	engine, err := box.VerifiedEngine(ctx)
	if err != nil {
		return 0, err
	}
	facts, err := engine.Facts(ctx)
	if err != nil {
		return 0, err
	}
	// Docker would mount the cover wherever a changed .git leads.
	if err := box.Checkout().CheckGitFile(); err != nil {
		return 0, err
	}
	service := plan.WorkspaceContainer(box, "aside", box.Settings.ImageID, facts)
	// Git runs the agent's filters here, at a time when a person counts on the files to stay as they are.
	for i, volume := range service.Mounts {
		service.Mounts[i].ReadOnly = volume.ReadOnly || volume.Target == hostpath.Workspace
	}
	service.Entrypoint, service.Command = argv[:1], argv[1:]
	service.Env = map[string]string{"HOME": "/tmp"}
	return compose.Scripts(engine).RunOnce(ctx, service, box.Owner(), streams)
}

// CountMemoryKills sets a variable from cgroup v2 or v1, and starts no process.
const CountMemoryKills = `foundry_kills=0
for foundry_file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
	[ ! -r "$foundry_file" ] || while read -r foundry_key foundry_count; do
		[ "$foundry_key" != oom_kill ] || foundry_kills=$foundry_count
	done <"$foundry_file"
done`

// MemoryKills counts the processes that the kernel has killed for memory since the container started.
func MemoryKills(ctx context.Context, box *record.Sandbox, container backend.ID) (kills int, err error) {
	output := &capture.Head{Limit: 100}
	if _, err = Check(ctx, box, container, output, CountMemoryKills+"\necho $foundry_kills"); err == nil {
		_, err = fmt.Sscan(string(output.Bytes()), &kills)
	}
	if err != nil {
		return 0, fmt.Errorf("look for out-of-memory kills: %w", err)
	}
	return kills, nil
}

// BriefScript is Script for a caller that sets no deadline of its own.
func BriefScript(ctx context.Context, box *record.Sandbox, stdin io.Reader, stdout io.Writer, script string, args ...string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, record.ScriptTimeout, fmt.Errorf("git in the sandbox gave no answer within %s", record.ScriptTimeout))
	defer cancel()
	return Script(ctx, box, stdin, stdout, script, args...)
}
