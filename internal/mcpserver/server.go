// Package mcpserver offers sandboxes to an MCP client. The client is not trusted:
// it reaches only the sandboxes that it made or was given, and no argument of
// any tool widens what they reach. It never puts a question to the client.
package mcpserver

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/progress"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/sandbox"
)

// Options are the user's choices.
type Options struct {
	Version string
	// Repos are what create may make a sandbox from. The first is the default.
	Repos []string
	// Given are existing sandboxes that the client may use.
	Given []*record.Sandbox
	// Labels are KEY=VALUE or KEY. The client's new sandboxes get them, and it may use any that has them all.
	Labels []string
	// Tools override the config's policies.
	Tools    config.ToolPolicies
	Approval run.Approval
	Redact   bool
}

const instructions = "Each sandbox is a disposable copy of a git repository, at /workspace in a container " +
	"with a restricted network. Use list to see yours and create to make one. " +
	"Work with exec and the tools for files, and review with diff. The user merges the work. " +
	"Run a server, or whatever takes long, with start_job. " +
	"If a sandbox runs a coding agent, direct it with send, wait and peek. " +
	"Only the user can allow a refused host or command."

type server struct {
	Options
	sdk    *mcp.Server
	host   *record.Host
	labels map[string]string
	// stderr gets all messages too. unclaimed has those that belong to no call, and go with the next result.
	stderr    progress.Reporter
	unclaimed *messages
	// approved has a toolUse for each answer "for this sandbox".
	approved sync.Map

	lock sync.Mutex
	// owned maps names to ids, since another sandbox can get a name that was ours.
	owned map[string]string
	// making counts the sandboxes that are being created.
	making int
}

// Serve answers one client on stdin and stdout, until it leaves or ctx ends. Sandboxes outlive it.
func Serve(ctx context.Context, host *record.Host, options Options) error {
	labels, err := plan.ParseLabels(options.Labels)
	if err != nil {
		return err
	}
	if value, has := labels[label]; has && value == "" && len(labels) == 1 {
		return fault.New(fault.Usage, "the sandboxes of all clients have the label %s", label).
			Hint("choose a label that is this client's own")
	}
	s := &server{Options: options, host: host, labels: labels, stderr: host.Report, owned: map[string]string{}}
	s.unclaimed = newMessages(options.Redact, s.stderr)
	host.Report = s.unclaimed.report
	for _, box := range options.Given {
		if box.Damage != nil {
			return box.Damage
		}
		s.owned[box.Name] = box.ID
	}
	policies, err := s.policies()
	if err != nil {
		return err
	}
	self := &mcp.Implementation{Name: "foundry", Version: options.Version}
	s.sdk = mcp.NewServer(self, &mcp.ServerOptions{Instructions: instructions})
	s.addTools(ctx)
	s.addAgentTools(ctx)
	(&fileTools{server: s}).add(ctx)
	jobTools{s}.add(ctx)
	for name, policy := range policies {
		if policy == config.ToolDeny {
			s.sdk.RemoveTools(name)
		}
	}
	return s.sdk.Run(ctx, newTransport(os.Stdin, os.Stdout))
}

// addTools lists the tools for sandboxes and their work. A call ends when life does.
func (s *server) addTools(life context.Context) {
	addTool(life, s, &mcp.Tool{
		Name: "create",
		Description: "Make a sandbox on a fresh branch of a repository. The repositories are: " +
			strings.Join(s.Repos, ", "),
		Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)},
	}, s.create)
	addTool(life, s, &mcp.Tool{
		Name: "list",
		Description: "List the sandboxes that you made or were given, with the state of the agent in each: " +
			"working, waiting (it asks the user), idle (its turn is over), exited or none.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, s.list)
	addTool(life, s, &mcp.Tool{
		Name:        "destroy",
		Description: "Remove a sandbox. Its work goes to the trash, from which the user can restore it.",
	}, s.destroy)
	addTool(life, s, &mcp.Tool{
		Name: "exec",
		Description: "Run a command in a sandbox, and get its exit code, its output and what it was denied. " +
			"Of output that is too long you get the start, the end and the size.",
	}, s.exec)
	addTool(life, s, &mcp.Tool{
		Name: "diff", Description: "Show a sandbox's own changes to its target branch, committed or not.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, s.diff)
	addTool(life, s, &mcp.Tool{
		Name: "checkpoint", Description: "Save a sandbox's files and git state, so that you can rewind to them.",
		Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)},
	}, checkpoint)
	addTool(life, s, &mcp.Tool{
		Name: "update",
		Description: "Rebase a sandbox's branch onto the newest commit of the branch that it was made from. " +
			"It takes a checkpoint first, and keeps uncommitted work. " +
			"On a conflict it changes nothing, and fails with the names of the files.",
		Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false), IdempotentHint: true},
	}, s.update)
	addTool(life, s, &mcp.Tool{
		Name: "rewind",
		Description: "Put a sandbox's files and git state back to a checkpoint. " +
			"It takes another first, to which you can rewind to undo that. Programs go on running.",
	}, rewind)
	addTool(life, s, &mcp.Tool{
		Name: "ports",
		Description: "List the ports that a sandbox serves, and forward one to the user's machine, " +
			"so that they can open a dev server. Commands in the sandbox reach it at localhost without this.",
		Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)},
	}, ports)
}

// input is a tool's arguments.
type input interface {
	// describe gives the sandbox that the call is about, if any, and the words that a person would be shown.
	describe() (sandboxName string, words []string)
}

// inSandbox starts the arguments of most tools.
type inSandbox struct {
	Sandbox string `json:"sandbox" jsonschema:"the sandbox's name, from create or list"`
}

func (in inSandbox) describe() (string, []string) { return in.Sandbox, nil }

// addTool puts ownership and policy in front of a tool. Its box is nil if its input names none.
func addTool[In input, Out any](
	life context.Context, s *server, tool *mcp.Tool, run func(context.Context, *record.Sandbox, In) (Out, error),
) {
	addHandler(life, s, tool, func(ctx context.Context, in In) (out Out, err error) {
		var box *record.Sandbox
		name, words := in.describe()
		if tool.Name != "create" && tool.Name != "list" {
			box, err = s.open(ctx, name)
		}
		if err == nil {
			err = s.admit(ctx, tool.Name, box, words)
		}
		if err != nil {
			return out, err
		}
		out, err = run(ctx, box, in)
		return out, s.redactedError(box, err)
	})
}

// open answers alike for a sandbox that doesn't exist and for one that isn't the client's.
func (s *server) open(ctx context.Context, name string) (*record.Sandbox, error) {
	s.lock.Lock()
	id, known := s.owned[name]
	s.lock.Unlock()
	if known || s.isLabelled(name) {
		box, err := sandbox.Open(ctx, hostOf(ctx), name)
		if err == nil && (known && box.ID == id || s.hasLabels(box)) {
			return box, nil
		}
		if err != nil && known && !errors.Is(err, record.ErrNoSandbox) {
			return nil, err
		}
	}
	return nil, fault.New(fault.NotFound, "this server has no sandbox %q", name).
		Hint("the tool list shows those that it has")
}

// isLabelled only reads, since opening a sandbox may wait for it, change it and report on it.
func (s *server) isLabelled(name string) bool {
	if len(s.labels) == 0 || !record.ValidName(name) {
		return false
	}
	box, err := s.host.Read(name)
	return err == nil && s.hasLabels(box)
}

// hasLabels takes KEY for an empty value, and not for any, as a filter would.
func (s *server) hasLabels(box *record.Sandbox) bool {
	for key, value := range s.labels {
		if has, ok := box.Settings.Labels[key]; !ok || has != value {
			return false
		}
	}
	return len(s.labels) > 0
}
