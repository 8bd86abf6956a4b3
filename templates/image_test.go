package templates

import (
	"strings"
	"testing"
)

func mustDockerfile(t *testing.T, base string) (text, digest string) {
	t.Helper()
	text, digest, err := DefaultDockerfile(base)
	if err != nil {
		t.Fatal(err)
	}
	return text, digest
}

func TestDigestFollowsWhatIsInstalled(t *testing.T) {
	_, want := mustDockerfile(t, "")
	for base, same := range map[string]bool{DefaultBase: true, "images.example:5000/a/b:1": false} {
		if _, got := mustDockerfile(t, base); (got == want) != same {
			t.Errorf("%s: digest %s against %s, want same = %t", base, got, want, same)
		}
	}
}

func TestTheDockerfileNamesItsBase(t *testing.T) {
	if text, _ := mustDockerfile(t, "my/base:1"); !strings.Contains(text, "\nARG BASE=my/base:1\nFROM $BASE\n") {
		t.Errorf("it is:\n%s", text)
	}
}

func TestABadBaseIsRefused(t *testing.T) {
	for _, base := range []string{"debian\nRUN true", "debian AS other", "$HOME"} {
		if _, _, err := DefaultDockerfile(base); err == nil {
			t.Errorf("%q passed", base)
		}
	}
}
