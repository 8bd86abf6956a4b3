package mcpserver

import (
	"context"
	"fmt"
	"slices"

	"foundry/internal/access"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// portsInput names no port of the host: a sandbox could then pose as the user's database, or catch a login's redirect.
type portsInput struct {
	inSandbox
	Add    uint16 `json:"add,omitempty" jsonschema:"a port of the sandbox to forward from a free one of the host"`
	Remove uint16 `json:"remove,omitempty" jsonschema:"a port of the sandbox to stop forwarding"`
}

func (in portsInput) describe() (_ string, words []string) {
	if in.Remove != 0 {
		words = append(words, "remove", fmt.Sprint(in.Remove))
	}
	if in.Add != 0 {
		words = append(words, "add", fmt.Sprint(in.Add))
	}
	return in.Sandbox, words
}

type portsOutput struct {
	Forwarded []forwardedPort `json:"forwarded"`
	Listening []int           `json:"listening" jsonschema:"the ports that the sandbox's programs serve"`
}

type forwardedPort struct {
	gatewayd.Port
	URL string `json:"url" jsonschema:"for the user's browser"`
}

func ports(ctx context.Context, box *record.Sandbox, in portsInput) (portsOutput, error) {
	out := portsOutput{[]forwardedPort{}, []int{}}
	if err := changePorts(ctx, box, in); err != nil {
		return out, err
	}
	forwarded, err := sandbox.Ports(box)
	if err != nil {
		return out, err
	}
	for _, port := range forwarded {
		url := box.Settings.Project.Ports[port.Sandbox].URL(port.Host)
		out.Forwarded = append(out.Forwarded, forwardedPort{port, url})
	}
	listening, unknown := sandbox.Listening(ctx, box)
	if unknown != nil {
		box.Host.Report.Warn("the ports that %s listens on are unknown: %v", box.Name, unknown)
	}
	for _, port := range listening {
		out.Listening = append(out.Listening, int(port))
	}
	return out, nil
}

func changePorts(ctx context.Context, box *record.Sandbox, in portsInput) error {
	forwarded, err := sandbox.Ports(box)
	if err != nil {
		return err
	}
	var add, remove []string
	for _, port := range forwarded {
		if port.Sandbox == in.Remove {
			remove = append(remove, fmt.Sprint(port.Host))
		}
	}
	stays := func(port gatewayd.Port) bool { return port.Sandbox == in.Add && in.Add != in.Remove }
	if in.Add != 0 && !slices.ContainsFunc(forwarded, stays) {
		add = []string{fmt.Sprint("0:", in.Add)}
	}
	if in.Remove != 0 && remove == nil {
		return fault.New(fault.NotFound, "the port %d of %s is not forwarded", in.Remove, box.Name)
	} else if add == nil && remove == nil {
		return nil
	}
	return access.ChangePorts(ctx, box, add, remove)
}
