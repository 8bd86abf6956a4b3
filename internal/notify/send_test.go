package notify

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"foundry/internal/record"
)

func TestADesktopGetsTextAsData(t *testing.T) {
	event := Event{Title: "box", Message: `-e <a href="x">&\074`}
	for system, want := range map[string]string{"darwin": event.Message, "linux": `-e &lt;a href="x"&gt;&amp;\\074`} {
		if got := desktopCommand(system, event); !slices.Equal(got[len(got)-3:], []string{"--", "box", want}) {
			t.Errorf("on %s the command is %q", system, got)
		}
	}
	if got := oneLine("a\x1b[2J\u202e\r\nb" + strings.Repeat("é", 400)); got != "a [2J b"+strings.Repeat("é", 292)+"…" {
		t.Errorf("the line is %q", got)
	}
}

func TestEachNoticeHasOneSender(t *testing.T) {
	home := t.TempDir()
	for name, value := range map[string]string{
		"HOME": home, "XDG_CONFIG_HOME": home, "FOUNDRY_HOME": home + "/foundry", "PATH": home, "DISPLAY": ":0",
		"FOUNDRY_NOTIFY_COMMAND": "~/mine",
	} {
		t.Setenv(name, value)
	}
	log := filepath.Join(home, "log")
	for program, says := range map[string]string{desktopCommand(runtime.GOOS, Event{})[0]: "desktop", "mine": "mine"} {
		script := fmt.Sprintf("#!/bin/sh\nprintf '%s ' >>%q", says, log)
		if err := os.WriteFile(filepath.Join(home, program), []byte(script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for desktop, want := range map[string][2]string{
		"auto": {Gateway: "mine ", UI: "desktop "}, "true": {Gateway: "desktop mine "}, "false": {Gateway: "mine "},
	} {
		t.Setenv("FOUNDRY_NOTIFY_DESKTOP", desktop)
		for _, sender := range []Sender{Gateway, UI} {
			err := errors.Join(os.WriteFile(log, nil, 0o600),
				send(t.Context(), &record.Host{Getenv: os.Getenv}, sender, Event{}))
			got, unread := os.ReadFile(log)
			if err = errors.Join(err, unread); err != nil || string(got) != want[sender] {
				t.Errorf("with %s, sender %d ran %q: %v", desktop, sender, got, err)
			}
		}
	}
}

func TestAProgramThatFailsOrHangsIsNamed(t *testing.T) {
	err := run(t.Context(), []string{"sh", "-c", "cat >&2; exit 3"}, []byte("no\nluck"))
	if fmt.Sprint(err) != "sh failed: exit status 3: no luck" {
		t.Errorf("a failure gave %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := run(ctx, []string{"sh", "-c", "sleep 999 & wait"}, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a hang gave %v", err)
	}
}
