package commands

import (
	"cmp"
	"fmt"
	"strings"

	"foundry/internal/record"
	"foundry/internal/terminal"
)

// agentCell fills the column AGENT: the state, an exit code if there is one, and how long it has been so.
func agentCell(agent record.Agent) string {
	if agent.State == record.AgentNone {
		return "-"
	}
	state := string(agent.State)
	if agent.ExitCode != nil {
		state += fmt.Sprintf("(%d)", *agent.ExitCode)
	}
	return state + " " + age(agent.Since)
}

// messageCell fills the column MESSAGE with the start of the agent's message.
func messageCell(agent record.Agent) string {
	const longest = 60
	line := []rune(oneLine(agent.Message))
	if len(line) > longest {
		line = append(line[:longest-1], '…')
	}
	return cmp.Or(string(line), "-")
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// sandboxColours colours a table whose second column is a sandbox's status, and that has agentCell in another.
func sandboxColours(agentColumn int) func(column int, cell string) terminal.Colour {
	return func(column int, cell string) terminal.Colour {
		if column != agentColumn {
			return statusColour(column, cell)
		}
		state, _, _ := strings.Cut(cell, " ")
		if strings.HasPrefix(state, "exited(") && state != "exited(0)" {
			return terminal.Red
		}
		return map[record.AgentState]terminal.Colour{
			record.AgentWaiting: terminal.Yellow, record.AgentIdle: terminal.Green,
		}[record.AgentState(state)]
	}
}

// describeAgent is the agent's line in `status`.
func describeAgent(agent record.Agent) string {
	switch {
	case agent.State == record.AgentNone:
		return ""
	case agent.State != record.AgentExited:
		return fmt.Sprintf("%s has been %s for %s", agent.Name, agent.State, age(agent.Since))
	case agent.ExitCode != nil:
		return fmt.Sprintf("%s exited with code %d, %s ago", agent.Name, *agent.ExitCode, age(agent.Since))
	}
	return fmt.Sprintf("%s exited %s ago", agent.Name, age(agent.Since))
}
