// Package backend says what foundry needs of a thing that runs containers. A back
// end makes, starts and removes them, and gives one byte stream into them. It may
// know nothing of git, commands, policy or the foundry home. It is not an API.
package backend

import (
	"context"
	"errors"
	"io"
	"reflect"
	"slices"
	"time"

	"foundry/internal/fault"
	"foundry/internal/progress"
)

// Driver finds and opens the back ends of one kind.
type Driver interface {
	// Find returns the endpoint that the user's environment chooses.
	Find(getenv func(string) string) (Endpoint, error)
	// Open reaches a back end. report gets its warnings.
	Open(ctx context.Context, endpoint Endpoint, report progress.Reporter) (Backend, error)
	// Render writes a spec in the back end's own file format, for people and other tools to read.
	Render(spec Spec) ([]byte, error)
}

// Backend runs containers. Each call has a deadline, and is safe to repeat. A back
// end that gives no answer is an error, and is never taken to say that a thing is gone.
type Backend interface {
	Facts(ctx context.Context) (Facts, error)
	// Apply makes those parts of a spec that are missing, and starts nothing. It refuses a main
	// container that fails Facts.Check. A change that it has begun is finished even after Ctrl-C,
	// so that a rollback finds the result.
	Apply(ctx context.Context, spec Spec) error
	Start(ctx context.Context, id ID) error
	// Stop ends a container, by force once grace has passed. A missing one is no error.
	Stop(ctx context.Context, id ID, grace time.Duration) error
	// Remove removes what List has found. What is gone already is no error.
	Remove(ctx context.Context, resource Resource) error
	// List returns an owner's resources of the given kinds, kind by kind.
	List(ctx context.Context, owner Owner, kinds ...Kind) ([]Resource, error)
	// Inspect returns the zero Status for a container that doesn't exist.
	Inspect(ctx context.Context, id ID) (Status, error)
	// Logs returns the last lines that a container has printed.
	Logs(ctx context.Context, id ID) (string, error)
	// Connect starts a program, and returns its stdin and stdout. ctx bounds only the start. The
	// program must end with its stdin: then a foundry that is killed leaves nothing running.
	Connect(ctx context.Context, id ID, to Target) (io.ReadWriteCloser, error)
}

// Target is the program that Connect starts.
type Target struct {
	// Args and User are a program to start in the container itself. An empty User is the
	// container's. If the container is missing, stopped or paused, the error is ErrNotRunning.
	Args []string
	User string

	// Helper, if set, is a container to make instead, whose main process is the program. It is
	// labelled as Owner's, and closing the stream removes it. It shares the network of the container
	// that Connect is given, which must run. Given no container, it has no network at all.
	Helper *Container
	Owner  Owner

	// Stderr, if set, gets the program's stderr as the stream is read.
	Stderr io.Writer
}

// Pauser is a back end that can freeze a container's processes.
type Pauser interface {
	// Pause must not run at the same time as a Connect to that container.
	Pause(ctx context.Context, id ID) error
	Unpause(ctx context.Context, id ID) error
}

// Renamer is a back end that can set a stopped container aside, with all that was written to its root.
type Renamer interface {
	Rename(ctx context.Context, id, to ID) error
}

// LogReader is a back end that keeps what its containers print.
type LogReader interface {
	CopyLogs(ctx context.Context, id ID, to io.Writer, options LogOptions) error
}

// LogOptions say how much of a log is wanted.
type LogOptions struct {
	// Tail, if set, leaves out all but that many of the lines so far.
	Tail *int
	// Follow goes on until the program or the context ends.
	Follow bool
}

// As returns an optional ability of a back end, such as Pauser, or an error if it lacks that.
func As[Ability any](b Backend) (Ability, error) {
	able, ok := b.(Ability)
	if !ok {
		return able, fault.New(fault.Engine, "this back end has no %s", reflect.TypeFor[Ability]().Name())
	}
	return able, nil
}

// The codes of what a back end that does answer may say. One that doesn't gives fault.Engine.
const (
	CodeRefused fault.Code = "engine_refused"
	CodeUnseen  fault.Code = "engine_cannot_see_files"
)

var (
	// ErrNotRunning says that Connect found no running container, and so has started nothing.
	ErrNotRunning = errors.New("the container is not running")
	// ErrSubnetTaken says that another network got a spec's subnet first.
	ErrSubnetTaken = errors.New("the subnet is taken")
)

// Unseen is the failure of a back end that can't see the host's files.
func Unseen(at Endpoint, evidence error) error {
	return fault.New(CodeUnseen, "the Docker engine at %s can't see the worktree: %w", at.Host, evidence).
		Hint("set `files: volume` in your config, or use an engine on this machine, and share the foundry home " +
			"with its VM or set FOUNDRY_HOME to a shared folder")
}

// A lateDeadline begins when its context ends.
type lateDeadline struct {
	begins context.Context
	after  time.Duration
}

type lateDeadlinesKey struct{}

// GiveUpAfter makes each call to a back end under the returned context end at most
// patience after signal has ended. That reaches the calls that ignore cancellation,
// such as a rollback's, so a frozen back end can't hold up Ctrl-C.
func GiveUpAfter(ctx, signal context.Context, patience time.Duration) context.Context {
	earlier, _ := ctx.Value(lateDeadlinesKey{}).([]lateDeadline)
	return context.WithValue(ctx, lateDeadlinesKey{}, append(slices.Clone(earlier), lateDeadline{signal, patience}))
}

// OnGiveUp is how a back end honours GiveUpAfter. It watches one call, until stop.
func OnGiveUp(ctx context.Context, giveUp func(waited time.Duration)) (stop func()) {
	deadlines, _ := ctx.Value(lateDeadlinesKey{}).([]lateDeadline)
	var stops []func() bool
	for _, deadline := range deadlines {
		stops = append(stops, context.AfterFunc(deadline.begins, func() {
			time.AfterFunc(deadline.after, func() { giveUp(deadline.after) })
		}))
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}
