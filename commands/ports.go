package commands

import (
	"context"
	"fmt"
	"strconv"

	"github.com/urfave/cli/v2"

	"foundry/internal/access"
	"foundry/internal/sandbox"
	"foundry/internal/terminal"
)

type portsOptions struct{ add, remove []string }

func portsCommand(env *Env) *cli.Command {
	var opts portsOptions
	return &cli.Command{
		Name: "ports", ArgsUsage: "NAME [flags]", Usage: "Forward ports of the host into a sandbox",
		Flags: []cli.Flag{
			repeated(&opts.add, "add", "forward `[HOSTPORT:]PORT`"),
			repeated(&opts.remove, "remove", "stop forwarding `HOSTPORT`"),
			env.jsonFlag(),
		},
		BashComplete: env.completeFirst(env.sandboxNames),
		Action:       env.action(1, 1, opts.run),
	}
}

func (opts *portsOptions) run(ctx context.Context, env *Env, args []string) error {
	box, err := env.open(ctx, args[0])
	if err != nil {
		return err
	}
	if len(opts.add)+len(opts.remove) > 0 {
		if err := access.ChangePorts(ctx, box, opts.add, opts.remove); err != nil {
			return err
		}
	}
	ports, err := sandbox.Ports(box)
	switch {
	case err != nil:
		return err
	case env.JSON:
		env.printer.JSON(ports)
	case len(ports) == 0:
		env.printer.Sayf("%s has no forwarded ports. `foundry ports %[1]s --add PORT` adds one.", box.Name)
	default:
		t := terminal.Table{Headings: []string{"HOST", "SANDBOX", "STATE"}}
		for _, port := range ports {
			state := "open"
			if box.Stopped {
				state = "opens at start"
			} else if port.Error != "" {
				state = port.Error
			}
			t.Add(fmt.Sprintf("127.0.0.1:%d", port.Host), strconv.Itoa(int(port.Sandbox)), state)
		}
		env.printer.Table(t)
	}
	return nil
}
