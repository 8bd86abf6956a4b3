package sandbox

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/image"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/state"
	"foundry/worktree"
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

// TempDir implements git.Guest.
func (g Git) TempDir(ctx context.Context, file string) (string, error) {
	return g.client.TempDir(ctx, file)
}

// Git implements git.Guest.
func (g Git) Git(ctx context.Context, c git.GuestCommand) (int, error) {
	cmd := guest.Command{Args: c.Args, Env: c.Env, Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr}
	cmd.MaxFileSize = c.MaxFileSize
	return g.Run(ctx, cmd)
}

// Run runs git in the workspace, with cmd.Args after its name, and returns its exit code. The agent can write the
// folders that lead the sandbox's PATH, so the image's own come first.
func (g Git) Run(ctx context.Context, cmd guest.Command) (int, error) {
	image, err := plan.InspectImage(ctx, g.box)
	if err != nil {
		return 0, err
	}
	cmd.Args = append([]string{"git"}, cmd.Args...)
	cmd.Dir, cmd.SearchFirst, cmd.TermFirst = hostpath.Workspace, readOnlyPath(g.box, image), true
	status, err := g.client.Run(ctx, cmd)
	return status.Code, err
}

// readOnlyPath is the image's PATH, less the folders that the sandbox can write.
func readOnlyPath(box *record.Sandbox, image image.Facts) string {
	writable := []string{
		hostpath.Workspace, hostpath.GuestHome, "/foundry", "/tmp", "/var/tmp", "/run", "/var/run", "/dev",
	}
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

// CodeGitFileChanged is the code of a sandbox that was stopped because its .git changed.
const CodeGitFileChanged fault.Code = "git_file_changed"

// Sync carries commits between the sandbox and the host's worktree.
func Sync(ctx context.Context, box *record.Sandbox) (worktree.SyncStatus, error) {
	if box.Damage != nil {
		return worktree.SyncStatus{}, box.Damage
	}
	if err := CheckGitFile(ctx, box); err != nil {
		return worktree.SyncStatus{}, box.ExplainLoss(err)
	}
	ctx, cancel := record.AnswerWithin(ctx, box, record.CommandTimeout)
	defer cancel()
	inside := OpenGit(box)
	if err := worktree.Look(ctx, box.Checkout(), inside); err != nil {
		return worktree.SyncStatus{}, box.ExplainLoss(errors.Join(err, inside.Close()))
	}
	status, err := box.Checkout().Sync(ctx, inside)
	if err == nil && status.Moved() {
		// Only now, before anybody can merge them, is it sure whether the commits are the sandbox's own.
		_, err = PositionOf(ctx, box, status.Host)
	}
	return status, box.ExplainLoss(errors.Join(err, inside.Close()))
}

// SyncOrWarn is Sync for a command that has another job, and shouldn't fail for this one,
// nor wait long for it.
func SyncOrWarn(ctx context.Context, box *record.Sandbox) {
	err := SyncBriefly(ctx, box)
	if err == nil || ctx.Err() != nil {
		return
	}
	if now, gone := box.Host.Read(box.Name); gone == nil && now.ID == box.ID && now.Phase == record.Ready {
		box.Host.Report.Warn("the host's %s of %s may be behind: %v", box.HostSide(), box.Name, err)
	}
}

// SyncBriefly is Sync with a short deadline.
func SyncBriefly(ctx context.Context, box *record.Sandbox) error {
	ctx, cancel := record.AnswerWithin(ctx, box, record.CheckTimeout)
	defer cancel()
	_, err := Sync(ctx, box)
	return err
}

// CheckGitFile stops a sandbox that may be able to write the host's .git file.
func CheckGitFile(ctx context.Context, box *record.Sandbox) error {
	err := box.Checkout().CheckGitFile()
	if !errors.Is(err, worktree.ErrGitFileChanged) {
		return err
	}
	engine, unreachable := box.Engine(ctx)
	if unreachable != nil {
		return errors.Join(err, unreachable)
	}
	if unstoppable := engine.Stop(ctx, box.Container(), 0); unstoppable != nil {
		return errors.Join(err, unstoppable)
	}
	return fault.New(CodeGitFileChanged, "%s was stopped: %w", box.Name, err).
		Hint("run no git in %s until `foundry start %s` has put the file back", box.Checkout().Dir(), box.Name)
}
