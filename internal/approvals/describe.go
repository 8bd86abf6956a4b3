package approvals

import (
	"fmt"
	"strings"

	"foundry/internal/cmdrule"
)

// Label names an answer, with the key that gives it in brackets.
func (a Answer) Label() string {
	return map[Answer]string{
		Once: "[o]nce", ForSandbox: "for this [s]andbox", Always: "[a]lways",
		Deny: "[d]eny", Never: "ne[v]er", Abort: "a[b]ort",
	}[a]
}

// Details lists all that an answer would let run, a line for each part. The caller escapes them.
func (q Question) Details() (lines []string) {
	add := func(label, value string) {
		if value != "" {
			lines = append(lines, fmt.Sprintf("%-8s %s", label+":", value))
		}
	}
	add("command", cmdrule.Quote(q.Command))
	add("folder", q.Folder)
	for _, variable := range q.Variables {
		add("env", variable)
	}
	for line := range strings.Lines(q.Stdin) {
		add("stdin", strings.TrimSuffix(line, "\n"))
	}
	if q.MoreStdin {
		add("warning", "it may get more on stdin than is shown here")
	}
	add("why", q.Reason)
	return lines
}
