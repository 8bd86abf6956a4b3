package guest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// reporter keeps a sandbox's AgentReport.
type reporter struct {
	// file is the report's path, and boot the text of BootFile.
	file, boot string
	// watch starts a watcher.
	watch func() (procID, error)
}

// sandboxHome is not $HOME, which a command may have changed.
const sandboxHome = "/home/dev"

func newReporter() (reporter, error) {
	boot, err := readStart(filepath.Join(ownFolder, "etc", BootFile), 64)
	// An engine has started the container without foundry, or an earlier foundry has.
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return reporter{filepath.Join(sandboxHome, AgentReportFile), boot, startWatcher}, err
}

// runHook takes one event of the agent that args name. It prints nothing, since an agent would heed that.
func runHook(args []string) error {
	const longest = 64 << 20
	if len(args) != 1 || !slices.Contains(Agents, args[0]) {
		return errors.New("agents run this program to report their state; it is not for use by hand")
	}
	var event hookEvent
	err := json.NewDecoder(io.LimitReader(os.Stdin, longest)).Decode(&event)
	// A field that has another type in some agent's event doesn't spoil the rest.
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !mistyped {
		return fmt.Errorf("read the event: %w", err)
	}
	r, err := newReporter()
	if err != nil {
		return err
	}
	return r.take(args[0], lineageOf(os.Getppid()).withoutShells(), event)
}

// announce reports a Codex that this process is about to become. The others run a hook as they open.
func announce(name string, args []string) error {
	if call, opens := ParseInvocation(append([]string{name}, args...)); name != "codex" || !opens || call.Headless {
		return nil
	}
	r, err := newReporter()
	if err != nil {
		return err
	}
	return r.take(name, lineageOf(os.Getpid()), hookEvent{})
}

// take reports an event of the agent that from begins with, if that is the session's agent or there is no other.
// An event with no name only says that the agent is starting.
func (r reporter) take(name string, from lineage, event hookEvent) error {
	if !from.inSession() {
		return nil
	}
	return r.edit(func(report *AgentReport) (err error) {
		notes := &report.Notes
		owner, open := notes.Agent.now()
		open = open && report.Boot == r.boot
		switch {
		case open && notes.Agent == from[0].procID:
		case open && !notes.Hooked && report.Name == name && from.has(notes.Agent):
			notes.Agent = from[0].procID
		case open && !owner.stopped:
			return nil
		default:
			*report = r.successor(*report, name, from)
		}
		if event.Name != "" {
			report.apply(event, time.Now())
		}
		if _, watched := notes.Watcher.now(); !watched {
			notes.Watcher, err = r.watch()
		}
		return err
	})
}

// successor is the first report of an agent, with what outlasts the one before.
func (r reporter) successor(before AgentReport, name string, from lineage) AgentReport {
	call, _ := ParseInvocation(append([]string{name}, from[0].arguments()...))
	next := AgentReport{
		Name: name, Prompts: before.Prompts, Boot: r.boot, Headless: call.Headless, OfCommand: from.ofCommand(),
		Notes: agentNotes{Agent: from[0].procID, Opening: true, PromptDue: call.Prompted},
	}
	if pane := os.Getenv("TMUX_PANE"); isPane(pane) {
		next.Pane = pane
	}
	if before.Name == name {
		next.Conversation, next.Task = before.Conversation, before.Task
		next.Message, next.Failed = before.Message, before.Failed
	}
	next.enter(AgentWorking, time.Now())
	return next
}

// edit replaces the report in one step, if change changes it. Hooks and the watcher take turns.
func (r reporter) edit(change func(*AgentReport) error) error {
	if err := os.MkdirAll(filepath.Dir(r.file), 0o777); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(r.file))
	if err != nil {
		return err
	}
	defer closeFiles(folder)
	// No agent is kept waiting by a holder that is stuck, or by a disk that has no locks.
	for range 200 {
		if !errors.Is(syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
	before := r.read()
	after := before
	failed := change(&after)
	if after == before {
		return failed
	}
	text, err := json.Marshal(after)
	if err == nil {
		err = os.WriteFile(r.file+".new", text, 0o666)
	}
	if err == nil {
		err = os.Rename(r.file+".new", r.file)
	}
	return errors.Join(failed, err)
}

// read returns a zero report in place of one that is missing or damaged.
func (r reporter) read() (report AgentReport) {
	text, err := readStart(r.file, MaxAgentReport)
	if err != nil || json.Unmarshal([]byte(text), &report) != nil || !report.Valid() {
		return AgentReport{}
	}
	return report
}
