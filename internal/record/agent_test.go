package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"foundry/internal/guest"
	"foundry/state"
)

// A story writes a sandbox's files, each a minute after the one before.
type story struct {
	*testing.T
	box *Sandbox
	now time.Time
}

func newStory(t *testing.T) *story {
	s := &story{T: t, now: time.Now().Add(-time.Hour).Truncate(time.Second)}
	s.box = &Sandbox{Record: Record{Name: "box", CreatedAt: s.now}, Host: &Host{Home: state.Home(t.TempDir())}}
	s.play("boot")
	return s
}

func (s *story) write(path, text string) {
	s.now = s.now.Add(time.Minute)
	err := errors.Join(
		os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644), os.Chtimes(path, s.now, s.now))
	if err != nil {
		s.Fatal(err)
	}
}

func (s *story) inHome(name string) string { return filepath.Join(s.box.HomeDir(), name) }

// play takes steps such as "boot", "run:make", "exit:2", "own:idle" for the command's agent, and "hand:idle".
func (s *story) play(steps string) {
	boot := s.box.Path(EtcFolder, guest.BootFile)
	for step := range strings.FieldsSeq(steps) {
		switch verb, what, _ := strings.Cut(step, ":"); verb {
		case "boot":
			s.write(boot, s.now.String())
		case "run":
			if err := os.RemoveAll(s.inHome(guest.SessionExit)); err != nil {
				s.Fatal(err)
			}
			s.write(s.box.Path(EtcFolder, CommandFile), "/bin/"+what+"\x00argument")
		case "hangup":
			s.write(s.inHome(guest.SessionExit), "")
		case "exit":
			s.write(s.inHome(guest.SessionExit), what+"\n")
		default:
			id, unread := os.ReadFile(boot)
			text, err := json.Marshal(guest.AgentReport{
				Name: "claude", State: guest.AgentState(what), Since: s.now.Add(time.Minute), Message: "said",
				Question: "asked", Conversation: "c1", Boot: string(id),
				OfCommand: verb == "own", Suspended: verb == "bg",
			})
			if err := errors.Join(unread, err); err != nil {
				s.Fatal(err)
			}
			s.write(s.inHome(guest.AgentReportFile), string(text))
		}
	}
}

// read sums the agent up, with the number of the step since which it has been so.
func (s *story) read(running bool) string {
	agent, err := ReadAgent(s.box, running)
	if err != nil {
		s.Fatal(err)
	}
	step := max(0, agent.Since.Sub(s.box.CreatedAt).Minutes()-1)
	text := fmt.Sprintf("%s %s @%.0f %.9s %s", agent.Name, agent.State, step, agent.Message, agent.Conversation)
	if agent.ExitCode != nil {
		text += fmt.Sprint(" code ", *agent.ExitCode)
	}
	if agent.Interrupted {
		text += " interrupted"
	}
	return strings.Join(strings.Fields(text), " ")
}

func TestTheAgentIsWhatRunsOrRanLast(t *testing.T) {
	for steps, want := range map[string]string{
		"":                                       "none @0",
		"run:make":                               "make working @1",
		"run:make exit:2":                        "make exited @2 code 2",
		"run:make exit:garbled":                  "make working @1",
		"run:make hangup":                        "make exited @2",
		"run:claude own:idle hangup own:exited":  "claude exited @4 said c1",
		"run:claude own:idle hangup boot":        "claude exited @4 said c1 interrupted",
		"run:make boot":                          "make exited @2",
		"run:make exit:0 boot":                   "make exited @2 code 0",
		"run:claude own:idle":                    "claude idle @2 said c1",
		"run:claude own:waiting":                 "claude waiting @2 asked c1",
		"run:claude own:idle exit:1":             "claude exited @3 said c1 code 1",
		"run:claude own:idle exit:1 own:exited":  "claude exited @3 said c1 code 1",
		"run:claude own:idle boot":               "claude exited @3 said c1 interrupted",
		"run:claude own:idle boot run:claude":    "claude working @4 c1",
		"run:claude own:idle exit:0 run:claude":  "claude working @4 c1",
		"run:claude own:idle boot run:make":      "make working @4",
		"run:x own:idle boot run:make exit:0":    "make exited @5 code 0",
		"run:loop own:exited":                    "loop working @1 c1",
		"hand:idle":                              "claude idle @1 said c1",
		"bg:idle":                                "claude waiting @1 It is sus c1",
		"hand:idle boot":                         "claude exited @2 said c1 interrupted",
		"run:make exit:2 hand:working":           "claude working @3 said c1",
		"run:make exit:2 hand:exited":            "claude exited @3 said c1",
		"run:make exit:2 hand:exited boot":       "claude exited @3 said c1",
		"hand:exited run:make exit:2":            "make exited @3 code 2",
		"run:make exit:2 hand:waiting boot boot": "claude exited @5 said c1 interrupted",
	} {
		s := newStory(t)
		if s.play(steps); s.read(true) != want {
			t.Errorf("%s: got %q, want %q", steps, s.read(true), want)
		}
	}
}

func TestNothingRunsInAStoppedSandbox(t *testing.T) {
	for steps, want := range map[string]string{
		"": "none @0", "run:make": "make exited @2", "run:make exit:0": "make exited @2 code 0",
		"run:claude own:working": "claude exited @3 said c1 interrupted",
	} {
		s := newStory(t)
		s.play(steps)
		if s.write(s.box.Path(StateFile), "{}"); s.read(false) != want {
			t.Errorf("%s: got %q, want %q", steps, s.read(false), want)
		}
	}
}

func TestAReportIsNotTrusted(t *testing.T) {
	s := newStory(t)
	s.play("run:make")
	if err := os.Remove(s.box.Path(EtcFolder, guest.BootFile)); err != nil {
		t.Fatal(err)
	}
	file := s.inHome(guest.AgentReportFile)
	report := func(fields string) string { return `{"name": "codex", "state": "idle", ` + fields + `}` }
	for _, text := range []string{
		"", "[]", report(`"name": "\u001b"`), report(`"state": "fine"`), report(`"conversation": "--yolo"`),
		report(`"conversation": "a/../b"`), report(`"pane": "%1;kill-server"`),
		report(`"message": "` + strings.Repeat("x", guest.MaxAgentReport) + `"`),
	} {
		if s.write(file, text); s.read(true) != "make working @1" {
			t.Errorf("%.60s: got %q", text, s.read(true))
		}
	}
	for year, want := range map[string]*time.Time{"0001": &s.box.CreatedAt, "2999": &s.now} {
		s.write(file, report(`"since": "`+year+`-01-01T00:00:00Z", "message": "`+strings.Repeat("é", 9000)+`"`))
		agent, err := ReadAgent(s.box, true)
		tooLong := len(agent.Message) > guest.MaxAgentText
		if err != nil || agent.State != AgentIdle || !agent.Since.Equal(*want) || tooLong {
			t.Errorf("since %s: got %v with %d bytes, %v", year, agent.Since, len(agent.Message), err)
		}
	}
	outside := filepath.Join(t.TempDir(), "report")
	if err := errors.Join(os.Rename(file, outside), os.Symlink(outside, file)); err != nil {
		t.Fatal(err)
	}
	linked := s.read(true)
	if err := errors.Join(os.Remove(file), syscall.Mkfifo(file, 0o644)); err != nil {
		t.Fatal(err)
	}
	if piped := s.read(true); linked != "make working @1" || piped != linked {
		t.Errorf("a link gives %q, and a pipe %q", linked, piped)
	}
}

func TestTheCommandOfAnEarlierFoundryHasItsName(t *testing.T) {
	s := newStory(t)
	for words, want := range map[string]string{
		`'/bin/claude' 'it'\''s a/b' 'c'`:    "claude: /bin/claude it's a/b c",
		"'make'":                             "make: make",
		"'sh' '" + strings.Repeat("x", 5000): "sh: sh xxx",
	} {
		s.write(s.box.Path(EtcFolder, CommandFile), "set -- "+words+"\nlog=$HOME/log; echo 'a' 'b'\n")
		c, err := ReadCommand(s.box)
		if got := c.Name + ": " + c.Line; err != nil || !strings.HasPrefix(got, want) || strings.Contains(got, "log=") {
			t.Errorf("%.40s: got %.80q, %v", words, got, err)
		}
	}
}
