package commands

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/access"
	"foundry/internal/gatewayd"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/terminal"
	"foundry/network/gateway"
)

type portsOptions struct{ add, remove []string }

func portsCommand(env *Env) *cli.Command {
	var opts portsOptions
	return &cli.Command{
		Name: "ports", ArgsUsage: "NAME [flags]", Usage: "Show a sandbox's ports, and forward them to the host",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags: []cli.Flag{
			repeated(&opts.add, "add", "forward `[HOSTPORT:]PORT`"),
			repeated(&opts.remove, "remove", "stop forwarding `HOSTPORT`"),
			env.jsonFlag(),
		},
		Action: env.action(1, 1, onSandbox(opts.run)),
	}
}

// portItem is a forwarded port. Its JSON is a contract.
type portItem struct {
	gatewayd.Port
	URL string `json:"url"`
	// Listening is nil for a port that leads to a service, or if the sandbox didn't say.
	Listening *bool `json:"listening"`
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
	listening, unknown := sandbox.Listening(ctx, box)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if unknown != nil {
		box.Host.Report.Warn("the ports that %s listens on are unknown: %v", box.Name, unknown)
	}
	var items []portItem
	t := terminal.Table{Headings: []string{"HOST", "SANDBOX", "STATE", "LISTENING", "URL"}}
	for _, port := range ports {
		attributes := box.Settings.Project.Ports[port.Sandbox]
		item, state, listens := portItem{Port: port, URL: attributes.URL(port.Host)}, cmp.Or(port.Error, "open"), "?"
		if box.Stopped {
			state = "opens at start"
		}
		isLink := func(link gateway.Link) bool { return link.Port == port.Sandbox }
		if slices.ContainsFunc(box.Settings.Gateway.Links, isLink) {
			listens = "service"
		} else if unknown == nil {
			item.Listening = new(slices.Contains(listening, port.Sandbox))
			listens = map[bool]string{true: "yes", false: "no"}[*item.Listening]
		}
		items = append(items, item)
		t.Add(attributes.Address(port.Host), attributes.Name(port.Sandbox), state, listens, item.URL)
	}
	const none = "%s has no forwarded ports. `foundry ports %[1]s --add PORT` adds one."
	printList(env, items, t, fmt.Sprintf(none, box.Name))
	// Scripts take each port on stdout for a forwarded one.
	unforwarded := slices.DeleteFunc(listening, func(number uint16) bool {
		return slices.ContainsFunc(ports, func(port gatewayd.Port) bool { return port.Sandbox == number })
	})
	if len(unforwarded) > 0 && !env.JSON {
		env.printer.Sayf("Listening, but not forwarded: %s", joinPorts(unforwarded))
	}
	return nil
}

func joinPorts(ports []uint16) string {
	var texts []string
	for _, port := range ports {
		texts = append(texts, fmt.Sprint(port))
	}
	return strings.Join(texts, ", ")
}
