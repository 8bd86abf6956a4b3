package guest

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"foundry/internal/proctree"
)

// startWatcher starts a process that outlives the agent, and that holds none of the streams which the agent waits for.
func startWatcher() (procID, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return procID{}, err
	}
	defer closeFiles(null)
	pid, err := proctree.Start([]string{ownFolder + "/relay", MainArgument, WatchArgument}, &syscall.ProcAttr{
		Dir: "/", Env: os.Environ(), Files: []uintptr{null.Fd(), null.Fd(), null.Fd()},
		Sys: &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return procID{}, fmt.Errorf("start a watcher: %w", err)
	}
	return statOf(pid).procID, nil
}

// watcher reports what no hook does: that the agent has ended, and the signs that it shows.
type watcher struct {
	reporter
	self procID
	// look returns the agent's sign.
	look func(AgentReport) sign

	// shown has been the sign, and seen the report, since then.
	shown sign
	seen  AgentReport
	since time.Time
}

const (
	lookEvery = 350 * time.Millisecond
	// A title takes a process to read, and an idle agent seldom stirs without a hook.
	idleTitleEvery = 3 * time.Second
	// openingTime is how long an input box is waited for, which another version may draw in another way.
	openingTime = time.Minute
)

// runWatcher returns once the agent has ended, or the report names another watcher.
func runWatcher() error {
	r, err := newReporter()
	if err != nil {
		return err
	}
	w := watcher{reporter: r, self: statOf(os.Getpid()).procID, look: new(looker).look}
	return w.run(func() { time.Sleep(lookEvery) })
}

// run looks at the agent after each pause.
func (w *watcher) run(pause func()) error {
	// The hook that has started this process names it afterwards, which can take a while on a busy machine.
	for range time.Minute / lookEvery {
		if w.read().Notes.Watcher == w.self {
			break
		}
		pause()
	}
	for {
		pause()
		// A report that can't be written, as on a full disk, is tried again for as long as there is one to correct.
		if goOn, err := w.step(time.Now()); !goOn {
			return err
		}
	}
}

// step looks at the agent once.
func (w *watcher) step(now time.Time) (goOn bool, err error) {
	seen := w.read()
	if seen.Notes.Watcher != w.self {
		return false, nil
	}
	shown := w.look(seen)
	answered := w.shown.state == AgentWaiting && shown.state != AgentWaiting && seen == w.seen
	if shown != w.shown || seen != w.seen {
		w.shown, w.seen, w.since = shown, seen, now
	}
	stat, alive := seen.Notes.Agent.now()
	err = w.edit(func(report *AgentReport) error {
		switch {
		case report.Notes.Agent != seen.Notes.Agent:
			alive = true // Its successor is, as far as is known.
		case !alive:
			report.Suspended = false
			report.enter(AgentExited, now)
		case *report == seen: // Otherwise a hook has come since the look.
			if report.Suspended = stat.stopped; answered {
				report.Question = ""
			}
			report.observe(shown, now.Sub(w.since), now)
			w.seen = *report
		}
		return nil
	})
	return alive || err != nil, err
}

// looker finds an agent's sign. What can't be read is no sign.
type looker struct {
	title string
	read  time.Time
}

func (l *looker) look(r AgentReport) sign {
	if r.Headless {
		return sign{}
	}
	shown := l.ownSign(r)
	if !r.Notes.Opening || r.Pane == "" || time.Since(r.Since) > openingTime && r.State != AgentWaiting {
		return shown
	}
	// At a menu for a login or a review of hooks, Codex has no title yet, and Gemini CLI claims to be ready.
	switch screen := askTmux("capture-pane", "-p", "-t", r.Pane); {
	case r.Name == "codex" && shown.state == "":
		return menuSign(screen, " 1. ", sign{state: AgentWorking})
	case r.Name == "codex" || shown.state == AgentWaiting:
	case !strings.ContainsAny(screen, "─┃"):
		// The others run their first hook some time before they draw the lines of an input box.
		return sign{state: AgentWorking}
	case r.Name == "gemini":
		return menuSign(screen, "● 1. ", shown)
	}
	return shown
}

// ownSign is the state that the agent itself gives out.
func (l *looker) ownSign(r AgentReport) sign {
	switch {
	case r.Name == "claude":
		folder := cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(os.Getenv("HOME"), ".claude"))
		text, _ := readStart(fmt.Sprintf("%s/sessions/%d.json", folder, r.Notes.Agent.PID), MaxAgentReport)
		return claudeSign(text)
	case r.Name == "opencode" || r.Pane == "": // OpenCode's plugin misses nothing.
		return sign{}
	}
	resting := r.State == AgentIdle && titleSign(r.Name, l.title).state == AgentIdle && l.read.After(r.Since)
	if !resting || time.Since(l.read) > idleTitleEvery {
		l.title, l.read = askTmux("display-message", "-p", "-t", r.Pane, "#{pane_title}"), time.Now()
	}
	return titleSign(r.Name, l.title)
}

// askTmux returns what a command of tmux prints, which is nothing if it fails.
func askTmux(args ...string) string {
	output, _ := outputOf(5*time.Second, append([]string{ownFolder + "/etc/bin/tmux", "-u"}, args...)...)
	return output
}
