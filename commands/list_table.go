package commands

import (
	"cmp"
	"strconv"
	"strings"

	"foundry/internal/record"
	"foundry/internal/terminal"
	"foundry/worktree"
)

func sandboxTable(infos []record.Info) terminal.Table {
	t := terminal.Table{
		Headings: []string{"NAME", "STATUS", "REPO", "BRANCH", "NETWORK", "AHEAD", "WORK", "AGE"},
		Shorten:  []int{2, 3}, Drop: []int{3, 2}, Colours: statusColour,
	}
	for _, info := range infos {
		network := string(info.NetworkMode)
		if info.CredentialsExposed {
			network += " (not isolated)"
		}
		ahead, work := workCells(info.Work)
		t.Add(info.Name, string(info.Status), worktree.ShortName(info.Repo), info.Branch, network,
			ahead, work, age(info.CreatedAt))
	}
	return t
}

// statusColour colours a table whose second column is a sandbox's status.
func statusColour(column int, cell string) terminal.Colour {
	if column != 1 {
		return terminal.Plain
	}
	return map[record.Status]terminal.Colour{
		record.Running: terminal.Green, record.Broken: terminal.Red,
		record.Degraded: terminal.Yellow, record.Unknown: terminal.Yellow,
	}[record.Status(cell)]
}

// workCells fills the columns AHEAD and WORK.
func workCells(work *record.Work) (ahead, state string) {
	if work == nil {
		return "?", "?"
	}
	var states []string
	if work.Uncommitted || work.Stashed {
		states = append(states, "dirty")
	}
	if work.Unpushed > 0 {
		states = append(states, "unpushed")
	}
	return strconv.Itoa(work.Ahead), cmp.Or(strings.Join(states, ","), "clean")
}
