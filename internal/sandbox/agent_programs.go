package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"foundry/internal/capture"
	"foundry/internal/guest"
	"foundry/internal/plan"
	"foundry/internal/record"
)

// noteMissingPrograms names the programs that the agents' hooks and MCP servers run, and that the sandbox lacks now
// that it is set up. It asks sh, since a hook may name one of its builtins.
func noteMissingPrograms(ctx context.Context, p *plan.Plan) {
	programs := slices.Sorted(maps.Keys(p.AgentPrograms))
	if len(programs) == 0 {
		return
	}
	ctx, cancel := record.AnswerWithin(ctx, p.Box, record.CheckTimeout)
	defer cancel()
	const listMissing = `for program; do command -v -- "$program" >/dev/null || printf '%s\0' "$program"; done`
	client, missing := Guest(p.Box), &capture.Head{Limit: 64 << 10}
	err := client.Succeed(ctx, guest.Command{
		Args: append([]string{"sh", "-c", listMissing, "sh"}, programs...), Dir: "/", Stdout: missing,
	})
	if err = errors.Join(err, client.Close()); err != nil {
		p.Box.Host.Report.Warn("couldn't look for the programs of your hooks and MCP servers: %v", err)
		return
	}
	for _, program := range programs {
		if slices.Contains(strings.Split(string(missing.Bytes()), "\x00"), program) {
			p.Box.Host.Report.Note("%s runs %s, which the sandbox lacks; %s",
				p.AgentPrograms[program], program, howToAdd(program))
		}
	}
}

func howToAdd(program string) string {
	tool, known := map[string]string{
		"node": "node", "npm": "node", "npx": "node", "pnpm": "pnpm", "python": "python", "python3": "python",
		"uv": "uv", "uvx": "uv", "go": "go", "ruby": "ruby", "java": "java",
	}[program]
	switch {
	case known:
		return fmt.Sprintf("add `tools: {%s: latest}` to your config", tool)
	case path.IsAbs(program):
		return "name it without its folder, and add it with `tools` or `packages`"
	}
	return "add it with `tools`, `packages` or `setup` in your config"
}
