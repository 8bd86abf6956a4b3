package run

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"foundry/internal/agents"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// pane is where an agent says that it runs. ReadAgent has checked the form of both its words.
type pane struct {
	box       *record.Sandbox
	agent, id string
}

// paneView is a pane at one moment.
type paneView struct {
	// guarded says that the agent is the session's command, after which no shell reads what was pasted.
	guarded bool
	input   agents.Input
	cursor  agents.Cursor
}

// guardedFormat and foregroundFormat are tmux's formats, which give 1 or 0.
const guardedFormat = "#{==:#{" + guest.AgentPaneOption + "}," + guest.AgentPaneOpen + "}"

func (p pane) foregroundFormat() string {
	return "#{||:#{m:" + p.agent + "*,#{pane_current_command}},#{==:#{pane_current_command},node}}"
}

// look fails if the agent has gone, whatever it has reported.
func (p pane) look(ctx context.Context) (view paneView, err error) {
	// A person who has scrolled back and left would hold a follow-up up for ever.
	const leftScrolled = "#{?session_attached,0,#{pane_in_mode}}"
	format := guardedFormat + " " + p.foregroundFormat() + " #{pane_in_mode} #{cursor_x} #{cursor_y} #{cursor_flag}"
	output, err := runOwn(ctx, p.box, Command{Args: tmuxCommand(
		"if", "-F", "-t", p.id, leftScrolled, "send-keys -X -t "+p.id+" cancel", ";",
		"display", "-p", "-t", p.id, format, ";", "capture-pane", "-e", "-p", "-t", p.id)})
	if _, failed := errors.AsType[*exitFailure](err); failed {
		return view, noAgent(p.box)
	} else if err != nil {
		// A checkpoint or a fork pauses it for a while.
		container, unknown := sandbox.ContainerState(ctx, p.box)
		if unknown == nil && !container.Running {
			return view, noAgent(p.box)
		}
		return view, fault.OnlyIf(!container.Paused, err)
	}
	var foreground bool
	var modes int
	head, screen, _ := strings.Cut(output, "\n")
	_, err = fmt.Sscan(head, &view.guarded, &foreground, &modes, &view.cursor.X, &view.cursor.Y, &view.cursor.Visible)
	if err != nil {
		return view, fmt.Errorf("read what tmux says of the pane: %w", err)
	}
	if !view.guarded && !foreground {
		return view, noAgent(p.box)
	}
	if modes == 0 {
		view.input = agents.ReadInput(p.agent, screen, view.cursor)
	}
	return view, nil
}

func (p pane) paste(ctx context.Context, view paneView, text string) (pasted bool, err error) {
	const buffer = "foundry-send"
	load := tmuxCommand("load-buffer", "-b", buffer, "-", ";")
	paste := p.ifUnchanged(view, "paste-buffer -p -d -b "+buffer+" -t "+p.id+" ; display -p pasted")
	output, err := runOwn(ctx, p.box, Command{Args: append(load, paste...), Stdin: strings.NewReader(text)})
	return output == "pasted\n", err
}

func (p pane) pressEnter(ctx context.Context, view paneView) error {
	_, err := runOwn(ctx, p.box, Command{Args: tmuxCommand(p.ifUnchanged(view, "send-keys -t "+p.id+" Enter")...)})
	return err
}

// ifUnchanged makes a command of tmux depend on the agent's still having the pane, with its cursor where it was.
// tmux checks and acts in one step, so the agent's end can't come between.
func (p pane) ifUnchanged(view paneView, command string) []string {
	open := p.foregroundFormat()
	if view.guarded {
		open = guardedFormat
	}
	const format = "#{==:%s #{pane_in_mode} #{cursor_x} #{cursor_y},1 0 %d %d}"
	unchanged := fmt.Sprintf(format, open, view.cursor.X, view.cursor.Y)
	return []string{"if", "-F", "-t", p.id, unchanged, command}
}
