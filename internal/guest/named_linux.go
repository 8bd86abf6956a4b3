//go:build amd64 || arm64

package guest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"foundry/internal/sudo"
)

// RunNamed is the guest where a link has started it under the name of another program. args begin with that name.
// It returns the program's exit code, or false if the name is none that the guest goes by.
func RunNamed(args []string) (code int, named bool) {
	if len(args) == 0 {
		return 0, false
	}
	var err error
	name := filepath.Base(args[0])
	switch name {
	case sudo.Name, sudo.ServiceName:
		err = sudo.Main(name, args[1:])
	case Signer:
		code, err = runSigner(args[1:])
	case SFTPServer:
		err = runSFTP()
	case Hook:
		// Another exit code could block the agent's turn.
		if err := runHook(args[1:]); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		}
	default:
		if !slices.Contains(AddedPrograms, name) {
			return 0, false
		}
		code, err = runAddedProgram(name, args[1:])
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		return max(code, 1), true
	}
	return code, true
}
