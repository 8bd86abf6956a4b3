package commands

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/saved"
	"foundry/internal/status"
	"foundry/state"
)

// The ways to match a typed name.
const (
	wholeName = false
	orPrefix  = true
)

// open returns the sandbox with the given name, or the only one whose name begins that way.
func (e *Env) open(ctx context.Context, name string) (*record.Sandbox, error) {
	return e.lookUp(ctx, name, orPrefix)
}

// onSandbox is the run function of a command whose only argument is a NAME, which may be left out.
func onSandbox(run func(context.Context, *Env, *record.Sandbox) error) runFunc {
	return func(ctx context.Context, env *Env, args []string) error {
		box, err := env.choose(ctx, args, false)
		if err != nil {
			return err
		}
		return run(ctx, env, box)
	}
}

func (e *Env) lookUp(ctx context.Context, name string, byPrefix bool) (*record.Sandbox, error) {
	host, err := e.Host()
	if err != nil {
		return nil, err
	}
	box, missing := sandbox.Open(ctx, host, name)
	if !errors.Is(missing, record.ErrNoSandbox) || name == "" {
		return box, missing
	}
	names, err := e.sandboxNames()
	if err != nil {
		return nil, errors.Join(missing, err)
	}
	destroyed, err := e.trashNames()
	if err != nil {
		return nil, errors.Join(missing, err)
	}
	longer := slices.DeleteFunc(slices.Clone(names), func(other string) bool {
		return other == name || !strings.HasPrefix(other, name)
	})
	failure := fault.New(fault.NotFound, "%w", missing)
	switch near := closest(name, names); {
	// The name of a destroyed sandbox is never a prefix: "api" must not find "api-2".
	case slices.Contains(destroyed, name):
		return nil, failure.Hint("it was destroyed; `foundry restore %s` brings it back", name)
	case len(longer) == 1 && byPrefix:
		host.Report.Note("taking %s for %s", name, longer[0])
		return sandbox.Open(ctx, host, longer[0])
	case len(longer) == 1:
		return nil, failure.Hint("did you mean %s? This command needs the whole name", longer[0])
	case len(longer) > 1:
		return nil, failure.Hint("several names begin so: %s", strings.Join(longer, ", "))
	case near != "" && near != name:
		return nil, failure.Hint("did you mean %s?", near)
	}
	return nil, missing
}

func (e *Env) sandboxNames() ([]string, error) {
	host, err := e.Host()
	if err != nil {
		return nil, err
	}
	return host.Home.Names("sandboxes")
}

func (e *Env) trashNames() (names []string, err error) {
	host, err := e.Host()
	if err != nil {
		return nil, err
	}
	entries, err := saved.Trash(host)
	for _, entry := range entries {
		if entry.Damage == nil {
			names = append(names, entry.Sandbox.Name)
		}
	}
	return distinct(names), err
}

// openEach opens the named sandboxes, or fails if one is missing.
func (e *Env) openEach(ctx context.Context, names []string) (boxes []*record.Sandbox, err error) {
	for _, name := range distinct(names) {
		box, err := e.open(ctx, name)
		if err != nil {
			return nil, err
		}
		boxes = append(boxes, box)
	}
	return boxes, nil
}

// choose returns the sandbox that args name, or with no name the one that the user most likely means.
func (e *Env) choose(ctx context.Context, args []string, last bool) (*record.Sandbox, error) {
	if len(args) > 0 {
		return e.open(ctx, args[0])
	}
	host, err := e.Host()
	if err != nil {
		return nil, err
	}
	boxes, err := sandbox.All(ctx, host)
	if err != nil {
		return nil, err
	}
	if len(boxes) == 0 {
		return nil, fault.New(fault.NotFound, "there are no sandboxes").Hint("make one with `foundry new REPO`")
	}
	slices.SortStableFunc(boxes, func(a, b *record.Sandbox) int { return b.LastUsed().Compare(a.LastUsed()) })
	if last || len(boxes) == 1 {
		return boxes[0], nil
	}
	if at := slices.IndexFunc(boxes, holdsWorkingDir); at >= 0 {
		return boxes[at], nil
	}
	if !e.prompter.CanAsk() {
		return nil, fault.New(fault.Usage, "there are %d sandboxes, and none is named", len(boxes)).
			Hint("name one of: %s", strings.Join(namesOf(boxes), ", "))
	}
	infos := status.Infos(ctx, boxes)
	status.AddWork(ctx, boxes, infos)
	at, err := e.prompter.Pick(ctx, "Which sandbox?", sandboxTable(infos))
	return boxes[at], err
}

func namesOf(boxes []*record.Sandbox) (names []string) {
	for _, box := range boxes {
		names = append(names, box.Name)
	}
	return names
}

func holdsWorkingDir(box *record.Sandbox) bool {
	dir, err := os.Getwd()
	if err == nil {
		dir, err = state.RealPath(dir)
	}
	return err == nil && state.Within(dir, box.Checkout().Dir())
}
