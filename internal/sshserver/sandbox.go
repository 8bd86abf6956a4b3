package sshserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/singleflight"

	"foundry/internal/audit"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/plan"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/sandbox"
)

// forwardProgram stands for a forward in the rules, the questions and the audit log. Its argument is the target.
const forwardProgram = "ssh-forward"

// Named is the Sandbox of one name. A connection can outlast a stop or a rebuild, so each use reads the record afresh.
type Named struct {
	Host   *record.Host
	Name   string
	Runner run.Runner

	// admitted holds the targets that have passed the rules. A browser opens many connections to one.
	admitted  sync.Map
	admitting singleflight.Group
}

// NameOf returns the name that a host such as fix-auth.foundry stands for. ssh has put it in lower case.
func NameOf(host string, names []string) (string, error) {
	wanted := strings.TrimSuffix(strings.ToLower(host), Suffix)
	alike := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.EqualFold(name, wanted) })
	switch len(alike) {
	case 0:
		return wanted, nil
	case 1:
		return alike[0], nil
	}
	return "", fault.New(fault.Usage, "ssh ignores case, and so can't tell %s apart", strings.Join(alike, " and ")).
		Hint("`foundry fork` gives one of them another name")
}

// Run starts the sandbox if needed.
func (n *Named) Run(ctx context.Context, cmd run.SSHCommand) (int, error) {
	box, err := sandbox.Open(ctx, n.Host, n.Name)
	if err != nil {
		return 0, err
	}
	result, err := n.Runner.RunSSH(ctx, box, cmd)
	return result.ExitCode, err
}

// Forward starts no sandbox, or a forgotten browser tab would undo each `foundry stop`.
func (n *Named) Forward(ctx context.Context, target Target, use func(io.ReadWriteCloser)) (err error) {
	box, err := sandbox.Open(ctx, n.Host, n.Name)
	if err != nil {
		return err
	}
	_, err, _ = n.admitting.Do(target.String(), func() (any, error) { return nil, n.admit(ctx, box, target) })
	if err != nil {
		return err
	}
	if box.Stopped {
		return fault.New(fault.Failed, "%s is stopped", box.Name).Hint("`foundry start %s` starts it", box.Name)
	}
	release, err := box.MarkInUse(ctx)
	if err != nil {
		return err
	}
	client := sandbox.Guest(box)
	defer func() { err = errors.Join(err, client.Close(), release()) }()
	conn, err := dial(ctx, client, target)
	if err == nil {
		use(conn)
	}
	return err
}

func (n *Named) admit(ctx context.Context, box *record.Sandbox, target Target) error {
	if _, done := n.admitted.Load(target); done {
		return nil
	}
	event := audit.Event{Kind: audit.Forward, Host: target.Host, Port: target.Port, Path: target.Socket}
	if _, addresses := target.addresses(); len(addresses) == 0 {
		event.Denied, event.Reason = true, "outside"
		refusal := fault.New(fault.Refused, "%.300q is not in the sandbox", target).
			Hint("forward to localhost, or to a socket by its absolute path")
		return errors.Join(refusal, audit.Append(box.Path(), event))
	}
	settings, err := plan.CommandConfig(ctx, box)
	if err != nil {
		return err
	}
	if err := n.Runner.Admit(ctx, box, settings, []string{forwardProgram, target.String()}); err != nil {
		return err
	}
	if err := audit.Append(box.Path(), event); err != nil {
		return fmt.Errorf("write the audit log: %w", err)
	}
	n.admitted.Store(target, true)
	return nil
}

// dial reports the failure of the first address, since many containers have no IPv6.
func dial(ctx context.Context, client *guest.Client, target Target) (_ io.ReadWriteCloser, first error) {
	network, addresses := target.addresses()
	for _, address := range addresses {
		conn, err := client.Dial(ctx, network, address)
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}
