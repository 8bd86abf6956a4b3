package commands

import (
	"cmp"
	"context"
	"fmt"

	"github.com/urfave/cli/v2"

	"foundry/internal/access"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/terminal"
)

type portsOptions struct{ add, remove []string }

func portsCommand(env *Env) *cli.Command {
	var opts portsOptions
	return &cli.Command{
		Name: "ports", ArgsUsage: "NAME [flags]", Usage: "Forward ports of the host into a sandbox",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags: []cli.Flag{
			repeated(&opts.add, "add", "forward `[HOSTPORT:]PORT`"),
			repeated(&opts.remove, "remove", "stop forwarding `HOSTPORT`"),
			env.jsonFlag(),
		},
		Action: env.action(1, 1, onSandbox(opts.run)),
	}
}

func (opts *portsOptions) run(ctx context.Context, env *Env, box *record.Sandbox) error {
	if len(opts.add)+len(opts.remove) > 0 {
		if err := access.ChangePorts(ctx, box, opts.add, opts.remove); err != nil {
			return err
		}
	}
	ports, err := sandbox.Ports(box)
	if err != nil {
		return err
	}
	t := terminal.Table{Headings: []string{"HOST", "SANDBOX", "STATE"}}
	for _, port := range ports {
		state := cmp.Or(port.Error, "open")
		if box.Stopped {
			state = "opens at start"
		}
		attributes := box.Settings.Project.Ports[port.Sandbox]
		t.Add(attributes.Address(port.Host), attributes.Name(port.Sandbox), state)
	}
	const none = "%s has no forwarded ports. `foundry ports %[1]s --add PORT` adds one."
	printList(env, ports, t, fmt.Sprintf(none, box.Name))
	return nil
}
