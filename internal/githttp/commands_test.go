package githttp

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"foundry/worktree/push"
)

func packets(lines ...string) string {
	var out strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&out, "%04x%s", len(line)+4, line)
	}
	return out.String()
}

func TestCommandsEndWhereThePackBegins(t *testing.T) {
	zero, id := strings.Repeat("0", 64), strings.Repeat("a", 64)
	commands := packets("shallow "+id, zero+" "+id+" refs/heads/a\x00 atomic quiet", id+" "+zero+" refs/heads/b\n")
	body := strings.NewReader(commands + "0000PACK")
	request, err := readCommands(body)
	want := []push.Update{{Ref: "refs/heads/a", New: id}, {Ref: "refs/heads/b", Old: id}}
	if err != nil || !slices.Equal(request.updates, want) || !request.asks("atomic") {
		t.Errorf("got %+v, %v", request, err)
	}
	if rest, err := io.ReadAll(body); err != nil || string(rest) != "PACK" {
		t.Errorf("left %q, %v", rest, err)
	}
}

func TestMalformedCommands(t *testing.T) {
	move := strings.Repeat("a", 40) + " " + strings.Repeat("b", 40) + " "
	var many []string
	for n := range mostRefs + 1 {
		many = append(many, fmt.Sprint(move, "refs/heads/", n))
	}
	for body, want := range map[string]string{
		"":                             "ends before",
		"nonsense":                     "invalid",
		packets(move + "refs/heads/a"): "ends before",
		packets(move + "main"):         "not an update",
		packets(move + "refs/a\nb"):    "not an update",
		packets("push-cert\x00"):       "not an update",
		packets(many[0], many[0]):      "twice",
		packets(many...):               "at most 100",
	} {
		if _, err := readCommands(strings.NewReader(body)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.120q: got %v, want %q", body, err, want)
		}
	}
}
