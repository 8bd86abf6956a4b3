package confine

import (
	"errors"
	"testing"

	"foundry/internal/confine/job"
)

func TestOnlyAPassingFailureOfBubblewrapIsTriedAgain(t *testing.T) {
	for said, again := range map[string]bool{
		// A container has ended, and taken its mount with it.
		`bwrap: Can't bind mount /oldroot/ on /newroot/: Unable to apply mount flags: Invalid argument`: true,
		"bwrap: Can't find source path /app/.envrc: No such file or directory":                          true,
		"bwrap: setting up uid map: Permission denied":                                                  false,
	} {
		if err := explainSetup(&job.SetupError{Said: said}); errors.Is(err, errFilesChanged) != again {
			t.Errorf("%q gave %q, but trying again should be %t", said, err, again)
		}
	}
}
