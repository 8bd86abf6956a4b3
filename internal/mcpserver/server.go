// Package mcpserver offers sandboxes to an MCP client. The client is not trusted:
// it reaches only the sandboxes that it made or was given, and no argument of
// any tool widens what they reach. It never puts a question to the client.
package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"foundry/internal/config"
	"foundry/internal/fault"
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
	// Tools override the config's policies.
	Tools    config.ToolPolicies
	Approval run.Approval
	Redact   bool
}

const instructions = "Each sandbox is a disposable copy of a git repository, at /workspace in a container " +
	"with a restricted network. Use list to see yours and create to make one. " +
	"Work with exec, read_file and write_file, and review with diff. The user merges the work. " +
	"If a sandbox runs a coding agent, direct it with send, wait and peek. " +
	"Only the user can allow a refused host or command."

type server struct {
	Options
	sdk  *mcp.Server
	host *record.Host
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
	s := &server{Options: options, host: host, owned: map[string]string{}}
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
	for name, policy := range policies {
		if policy == config.ToolDeny {
			s.sdk.RemoveTools(name)
		}
	}
	return s.sdk.Run(ctx, newTransport(os.Stdin, os.Stdout))
}

// addTools lists the tools for sandboxes and their files. A call ends when life does.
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
		Name:        "exec",
		Description: "Run a command in a sandbox, and get its exit code, its output and what it was denied.",
	}, s.exec)
	addTool(life, s, &mcp.Tool{
		Name: "diff", Description: "Show a sandbox's own changes to its target branch, committed or not.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, s.diff)
	addTool(life, s, &mcp.Tool{
		Name: "checkpoint", Description: "Save a sandbox's files and git state, so that the user can rewind to them.",
		Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)},
	}, s.checkpoint)
	addTool(life, s, &mcp.Tool{
		Name: "update",
		Description: "Rebase a sandbox's branch onto the newest commit of the branch that it was made from. " +
			"It takes a checkpoint first, and keeps uncommitted work. " +
			"On a conflict it changes nothing, and fails with the names of the files.",
		Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false), IdempotentHint: true},
	}, s.update)
	addTool(life, s, &mcp.Tool{
		Name: "read_file", Description: "Read a file of up to 1 MiB from a sandbox's workspace.",
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true},
	}, s.readFile)
	addTool(life, s, &mcp.Tool{
		Name:        "write_file",
		Description: "Create or replace a file of up to 1 MiB in a sandbox's workspace. Missing folders are made.",
		Annotations: &mcp.ToolAnnotations{IdempotentHint: true},
	}, s.writeFile)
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
		if out, err = run(ctx, box, in); box != nil {
			err = s.redactedError(box, err)
		}
		return out, err
	})
}

// addHandler adds a tool that calls open and admit itself.
func addHandler[In, Out any](
	life context.Context, s *server, tool *mcp.Tool, run func(context.Context, In) (Out, error),
) {
	handle := func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		out, err := run(ctx, in)
		if ctx.Err() != nil || fault.CodeOf(err) == fault.Engine {
			s.host.ForgetEngines()
		}
		return nil, out, explain(err)
	}
	mcp.AddTool(s.sdk, tool, handle)
}

func explain(err error) error {
	if err == nil {
		return nil
	}
	if hint := fault.HintOf(err); hint != "" {
		return fmt.Errorf("%s: %w\nhint: %s", fault.CodeOf(err), err, hint)
	}
	return fmt.Errorf("%s: %w", fault.CodeOf(err), err)
}

// open answers alike for a sandbox that doesn't exist and for one that isn't the client's.
func (s *server) open(ctx context.Context, name string) (*record.Sandbox, error) {
	s.lock.Lock()
	id, ours := s.owned[name]
	s.lock.Unlock()
	if ours {
		box, err := sandbox.Open(ctx, s.host, name)
		if err == nil && box.ID == id {
			return box, nil
		}
		if err != nil && !errors.Is(err, record.ErrNoSandbox) {
			return nil, err
		}
	}
	return nil, fault.New(fault.NotFound, "this server has no sandbox %q", name).
		Hint("the tool list shows those that it has")
}
