package commands

import (
	"strconv"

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
		t.Add(info.Name, string(info.Status), worktree.ShortName(info.Repo), info.Branch, network,
			aheadCell(info.Work), workCell(info.Work), age(info.CreatedAt))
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

func aheadCell(work *record.Work) string {
	if work == nil {
		return "?"
	}
	return strconv.Itoa(work.Ahead)
}

func workCell(work *record.Work) string {
	if work == nil {
		return "?"
	}
	switch dirty := work.Uncommitted || work.Stashed; {
	case dirty && work.Unpushed > 0:
		return "dirty,unpushed"
	case dirty:
		return "dirty"
	case work.Unpushed > 0:
		return "unpushed"
	}
	return "clean"
}
