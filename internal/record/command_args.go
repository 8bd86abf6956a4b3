package record

import (
	"strings"

	"foundry/internal/safefs"
)

// CommandArgs returns the sandbox's own command as the user gave it, or nil. The sandbox can't change it.
func (box *Sandbox) CommandArgs() ([]string, error) {
	const largest = 16 << 20
	text, err := safefs.Dir(box.Path(EtcFolder)).ReadFile(CommandFile, largest)
	if err != nil {
		return nil, safefs.IgnoreMissing(err)
	}
	return strings.Split(string(text), "\x00"), nil
}
