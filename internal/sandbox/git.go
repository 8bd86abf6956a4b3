package sandbox

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"foundry/internal/capture"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/image"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/state"
)

// Git runs foundry's own git commands in a sandbox, all over one FilesGuest. It must be closed.
type Git struct {
	box    *record.Sandbox
	client *guest.Client
}

// OpenGit connects only at the first call.
func OpenGit(box *record.Sandbox) Git { return Git{box, FilesGuest(box)} }

// Close ends the connection, and removes the temporary folders and the helper container, if there are any.
func (g Git) Close() error { return g.client.Close() }

// TempDir is the guest's.
func (g Git) TempDir(ctx context.Context, file string) (string, error) {
	return g.client.TempDir(ctx, file)
}

// Run runs git in the workspace, with cmd.Args after its name, and returns its exit code. The agent can write the
// folders that lead the sandbox's PATH, so the image's own come first.
func (g Git) Run(ctx context.Context, cmd guest.Command) (int, error) {
	cmd.Args = append([]string{"git"}, cmd.Args...)
	return g.run(ctx, cmd)
}

func (g Git) run(ctx context.Context, cmd guest.Command) (int, error) {
	image, err := plan.InspectImage(ctx, g.box)
	if err != nil {
		return 0, err
	}
	cmd.Dir, cmd.SearchFirst, cmd.TermFirst = hostpath.Workspace, readOnlyPath(g.box, image), true
	status, err := g.client.Run(ctx, cmd)
	return status.Code, err
}

// readOnlyPath is the image's PATH, less the folders that the sandbox can write.
func readOnlyPath(box *record.Sandbox, image image.Facts) string {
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

// ScriptError is a script that ran and failed.
type ScriptError = guest.ExitError

// Script runs a shell script of git commands.
func Script(ctx context.Context, box *record.Sandbox, stdin io.Reader, stdout io.Writer, script string, args ...string) error {
	ctx, cancel := record.AnswerWithin(ctx, box, record.ScriptTimeout)
	defer cancel()
	inside, stderr := OpenGit(box), &capture.Head{Limit: 4 << 10}
	args = append([]string{"sh", "-c", script, "sh"}, args...)
	code, err := inside.run(ctx, guest.Command{Args: args, Stdin: stdin, Stdout: stdout, Stderr: stderr})
	if err == nil && code != 0 {
		err = &ScriptError{Code: code, Stderr: strings.TrimSpace(string(stderr.Bytes()))}
	}
	return errors.Join(err, inside.Close())
}

// BriefScript is Script.
func BriefScript(ctx context.Context, box *record.Sandbox, stdin io.Reader, stdout io.Writer, script string, args ...string) error {
	return Script(ctx, box, stdin, stdout, script, args...)
}
