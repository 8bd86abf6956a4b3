package commands

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"foundry/internal/config"
	"foundry/internal/mcpserver"
	"foundry/internal/record"
	"foundry/internal/terminal"
)

type mcpOptions struct{ mcpserver.Options }

func mcpCommand(env *Env) *cli.Command {
	opts := mcpOptions{mcpserver.Options{Tools: config.ToolPolicies{}}}
	return &cli.Command{
		Name: "mcp", ArgsUsage: "[NAME...] [flags]", Usage: "Offer sandboxes to an agent over MCP",
		BashComplete: env.completeEach(env.sandboxNames),
		Flags: []cli.Flag{
			repeated(&opts.Repos, "repo", "let the agent create sandboxes from `REPO`, instead of the current folder").
				completes(files),
			valued("tool", "set a tool's policy, as `TOOL=POLICY`: allow, prompt or deny (repeatable)", opts.setTool),
			repeated(&opts.Labels, "label",
				"give the agent's sandboxes the label `KEY[=VALUE]`, and let it use all that have it"),
			approvalFlag(&opts.Approval),
			toggle(&opts.Redact, "redact",
				"replace emails, phone and card numbers and API keys in output, files and patches with tokens"),
		},
		Action: env.action(0, many, onHost(opts.run)),
	}
}

func (opts *mcpOptions) setTool(value string) (err error) {
	name, policy, _ := strings.Cut(value, "=")
	if opts.Tools[name], err = parseOneOf(config.ToolAllow, config.ToolPrompt, config.ToolDeny)(policy); err != nil {
		return err
	}
	return opts.Tools.Validate()
}

func (opts *mcpOptions) run(ctx context.Context, env *Env, host *record.Host, names []string) (err error) {
	if opts.Given, err = env.openEach(ctx, names); err != nil {
		return err
	}
	if len(opts.Repos) == 0 {
		here, err := filepath.Abs(".")
		if err != nil {
			return err
		}
		opts.Repos = []string{here}
	}
	if terminal.IsTerminal(env.streams.In) {
		env.printer.Sayf("This is an MCP server, for an agent to start; `foundry help mcp` shows how. Ctrl-C ends it.")
	}
	// Stdin is the client's, so git and ssh can't ask anything on it.
	host.Prompt, opts.Version = false, env.Build.complete().Version
	return mcpserver.Serve(ctx, host, opts.Options)
}
