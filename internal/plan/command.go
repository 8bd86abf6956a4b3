package plan

import (
	"strings"

	"foundry/internal/record"
)

// WriteCommand stores the sandbox's own command. It goes by file, since tmux would read some arguments as its own.
func WriteCommand(box *record.Sandbox, args []string) error {
	return WriteEtc(box, map[string][]byte{record.CommandFile: []byte(strings.Join(args, "\x00"))})
}
