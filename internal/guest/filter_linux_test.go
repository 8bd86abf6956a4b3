package guest

import (
	"fmt"
	"os"
	"testing"
)

func TestACommandMayChangeAnyLimitsButTheGuests(t *testing.T) {
	f := newFixture(t)
	// Reading the limits takes the same call as changing them.
	cmd, output := f.script(fmt.Sprintf(`
		prlimit --pid $$ --core=0 && echo own
		prlimit --pid %d --core >/dev/null 2>&1 || echo refused`, os.Getpid()))
	if f.run(cmd); output.String() != "own\nrefused\n" {
		t.Errorf("the command printed %q", output)
	}
}
