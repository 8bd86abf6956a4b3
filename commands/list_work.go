package commands

import (
	"fmt"
	"strconv"
	"strings"

	"foundry/internal/record"
)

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

func describeWork(work *record.Work) string {
	if work == nil {
		return ""
	}
	parts := []string{plural(work.Ahead, "commit") + " ahead"}
	if work.Unpushed > 0 {
		parts = append(parts, fmt.Sprintf("%d unpushed", work.Unpushed))
	}
	if work.Elsewhere > 0 {
		parts = append(parts, fmt.Sprintf("%d on other branches", work.Elsewhere))
	}
	if work.Stashed {
		parts = append(parts, "a stash")
	}
	if work.Uncommitted {
		parts = append(parts, "uncommitted changes")
	}
	return strings.Join(parts, ", ")
}
