package commands

import (
	"context"
	"fmt"
	"strconv"

	"github.com/urfave/cli/v2"

	"foundry/internal/access"
	"foundry/internal/sandbox"
)

func portsCommand(env *Env) *command {
	var add, remove []string
	return &command{
		name: "ports", group: groupNetwork, summary: "Forward ports of the host into a sandbox", usage: "NAME [flags]", least: 1, most: 1, json: true,
		details: "A forward leads from 127.0.0.1 on the host to the sandbox's own loopback, in every network mode. " +
			"It stays across stop and start, and can be changed while the sandbox is stopped. With no flag, ports lists them.",
		examples: []string{"foundry ports login --add 3000", "foundry ports login --add 8080:80 --add 0:5173  # 0 picks a free port", "foundry ports login --remove 8080"},
		flags: []cli.Flag{
			repeated(&add, "add", "forward `[HOSTPORT:]PORT`"),
			repeated(&remove, "remove", "stop forwarding `HOSTPORT`"),
		},
		run: func(ctx context.Context, args []string) error { return runPorts(ctx, env, args[0], add, remove) },
	}
}

func runPorts(ctx context.Context, env *Env, name string, add, remove []string) error {
	box, err := env.open(ctx, name)
	if err != nil {
		return err
	}
	if len(add)+len(remove) > 0 {
		if err := access.ChangePorts(ctx, box, add, remove); err != nil {
			return err
		}
	}
	ports, err := sandbox.Ports(box)
	switch {
	case err != nil:
		return err
	case env.JSON:
		env.printJSON(ports)
	case len(ports) == 0:
		env.sayf("%s has no forwarded ports. `foundry ports %[1]s --add PORT` adds one.", box.Name)
	default:
		t := table{headings: []string{"HOST", "SANDBOX", "STATE"}}
		for _, port := range ports {
			state := "open"
			if box.Stopped {
				state = "opens at start"
			} else if port.Error != "" {
				state = port.Error
			}
			t.add(fmt.Sprintf("127.0.0.1:%d", port.Host), strconv.Itoa(int(port.Sandbox)), state)
		}
		env.printTable(t)
	}
	return nil
}
