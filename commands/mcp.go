package commands

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/config"
	"foundry/internal/mcpserver"
)

func mcpCommand(env *Env) *command {
	opts := mcpserver.Options{Tools: config.ToolPolicies{}}
	return &command{
		name: "mcp", group: groupWork, summary: "Offer sandboxes to an agent over MCP", usage: "[NAME...] [flags]", most: many,
		details: "mcp speaks the Model Context Protocol on stdin and stdout. Its tools are " + strings.Join(config.ToolNames(), ", ") + ".\n\n" +
			"The client can use the sandboxes that it makes, and those named here. It can't widen their access or approve anything: " +
			"questions go to `foundry approvals --watch`.",
		examples: []string{"claude mcp add foundry -- foundry mcp", "foundry mcp login --tool create=deny --tool destroy=prompt"},
		flags: []cli.Flag{
			repeated(&opts.Repos, "repo", "let it make sandboxes from `REPO`, in place of the current folder"),
			valued("tool", "set a tool's policy, as `TOOL=POLICY`: allow, prompt or deny (repeatable)", func(value string) (err error) {
				name, policy, _ := strings.Cut(value, "=")
				if opts.Tools[name], err = wordAmong(config.ToolAllow, config.ToolPrompt, config.ToolDeny)(policy); err != nil {
					return err
				}
				return opts.Tools.Validate()
			}),
			approvalFlag(&opts.Approval),
			toggle(&opts.Redact, "redact", "replace emails, phone and card numbers and API keys in output, files and patches with tokens"),
		},
		run: func(ctx context.Context, names []string) error { return runMCP(ctx, env, names, opts) },
	}
}

func runMCP(ctx context.Context, env *Env, names []string, opts mcpserver.Options) error {
	host, err := env.Manager()
	if err != nil {
		return err
	}
	if len(names) > 0 {
		if opts.Given, err = env.namedOrAll(ctx, names); err != nil {
			return err
		}
	}
	if len(opts.Repos) == 0 {
		here, err := filepath.Abs(".")
		if err != nil {
			return err
		}
		opts.Repos = []string{here}
	}
	if isTerminal(env.in) {
		env.sayf("This is an MCP server, for an agent to start; `foundry help mcp` shows how. Ctrl-C ends it.")
	}
	// Stdin is the client's, so git and ssh can't ask anything on it.
	host.Prompt, opts.Version = false, env.Build.complete().Version
	return mcpserver.Serve(ctx, host, opts)
}
