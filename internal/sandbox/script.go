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
	"time"

	"foundry/compose"
	"foundry/internal/hostpath"
	"foundry/state"
)

const (
	// scriptTimeout bounds foundry's own scripts, which a sandbox could make hang.
	scriptTimeout = 2 * time.Minute
	// checkTimeout bounds those that only take a quick look.
	checkTimeout = 20 * time.Second
)

// errNoAnswer is in the error of a script that ran out of time.
var errNoAnswer = errors.New("gave no answer")

func (b *Sandbox) answerWithin(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("%s %w within %s", b.Name, errNoAnswer, limit))
}

// ownScript is the command line for one of foundry's own scripts. The agent can
// write the folders that lead the sandbox's PATH, so the shell is named by its
// path, and the image's own folders come first.
func (b *Sandbox) ownScript(ctx context.Context, script string, args ...string) ([]string, error) {
	image, err := b.imageFacts(ctx)
	if err != nil {
		return nil, err
	}
	script = `PATH=$1:$PATH; shift` + "\n" + script
	return append([]string{image.Sh, "-c", script, "sh", b.readOnlyPath(image)}, args...), nil
}

// readOnlyPath is the image's PATH, less the folders that the sandbox can write.
func (b *Sandbox) readOnlyPath(image imageFacts) string {
	writable := []string{hostpath.Workspace, hostpath.GuestHome, "/foundry", "/tmp", "/var/tmp", "/run", "/var/run", "/dev"}
	writable = append(writable, image.Volumes...)
	for _, mount := range b.Settings.Mounts {
		if !mount.ReadOnly {
			writable = append(writable, mount.Target)
		}
	}
	for _, volume := range b.Settings.Needs.Volumes {
		writable = append(writable, volume.Target)
	}
	dirs := slices.DeleteFunc(strings.Split(image.Path, ":"), func(dir string) bool {
		return !path.IsAbs(dir) ||
			slices.ContainsFunc(writable, func(top string) bool { return state.Within(path.Clean(dir), top) })
	})
	return strings.Join(append(dirs, path.Dir(image.Sh)), ":")
}

// check runs a quick script of foundry's own in a container that is running, and returns its exit code.
func (b *Sandbox) check(ctx context.Context, container string, output *Capture, script string, args ...string) (int, error) {
	ctx, cancel := b.answerWithin(ctx, checkTimeout)
	defer cancel()
	argv, err := b.ownScript(ctx, script, args...)
	if err != nil {
		return 0, err
	}
	process, err := b.startExec(ctx, container, compose.Command{Args: argv}, false)
	if err != nil {
		return 0, err
	}
	return process.Wait(ctx, compose.Streams{Stdout: output})
}

// Script runs one of foundry's own shell scripts on the sandbox's files: in its
// container, or if that isn't running, in a passing one with no network.
func (b *Sandbox) Script(ctx context.Context, stdin io.Reader, stdout io.Writer, script string, args ...string) error {
	ctx, cancel := b.answerWithin(ctx, scriptTimeout)
	defer cancel()
	stderr := &Capture{Limit: 4 << 10}
	streams := compose.Streams{Stdin: stdin, Stdout: stdout, Stderr: stderr}
	argv, err := b.ownScript(ctx, script, args...)
	if err != nil {
		return err
	}
	code := 0
	process, err := b.startExec(ctx, b.Container(), compose.Command{Args: argv}, stdin != nil)
	if err == nil {
		code, err = process.Wait(ctx, streams)
	} else if compose.IsNotRunning(err) {
		code, err = b.runAside(ctx, argv, streams)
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

func (b *Sandbox) runAside(ctx context.Context, argv []string, streams compose.Streams) (int, error) {
	engine, err := b.verifiedEngine(ctx)
	if err != nil {
		return 0, err
	}
	facts, err := engine.Facts(ctx)
	if err != nil {
		return 0, err
	}
	// Docker would mount the cover wherever a changed .git leads.
	if err := b.Checkout().CheckSeal(); err != nil {
		return 0, err
	}
	service := b.workspaceService("aside", b.Settings.ImageID, facts)
	// Git runs the agent's filters here, at a time when a person counts on the files to stay as they are.
	for i, volume := range service.Volumes {
		service.Volumes[i].ReadOnly = volume.ReadOnly || volume.Target == hostpath.Workspace
	}
	service.Entrypoint, service.Command = argv[:1], argv[1:]
	service.Environment = map[string]*string{"HOME": new("/tmp")}
	return engine.RunOnce(ctx, service, streams)
}

// Capture keeps the first Limit bytes that are written to it, since a sandbox can print without end.
type Capture struct {
	Limit int
	kept  []byte
}

func (c *Capture) Write(data []byte) (int, error) {
	c.kept = append(c.kept, data[:min(len(data), c.Limit-len(c.kept))]...)
	return len(data), nil
}

// Bytes returns what was kept.
func (c *Capture) Bytes() []byte { return c.kept }
