package fault

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualListsEveryCode(t *testing.T) {
	manual, err := os.ReadFile("../../docs/scripting.md")
	if err != nil {
		t.Fatal(err)
	}
	found, err := exec.Command("grep", "-rhoE", "--include=*.go", "--exclude=*_test.go",
		`(Code += |fault\.New\()"[a-z_]+"`, "../..").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, code := range regexp.MustCompile(`"(.+)"`).FindAllSubmatch(found, -1) {
		if !strings.Contains(string(manual), "`"+string(code[1])+"`") {
			t.Errorf("docs/scripting.md lacks the code %s", code[1])
		}
	}
}
