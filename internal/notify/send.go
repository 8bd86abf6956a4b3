package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
	"unicode"

	"foundry/internal/config"
	"foundry/internal/hostprogram"
	"foundry/internal/record"
	"foundry/state"
)

// timeout is how long a program may take over one notice.
const timeout = 10 * time.Second

func send(ctx context.Context, host *record.Host, sender Sender, event Event) error {
	settings, err := host.UserConfig()
	if err != nil {
		return err
	}
	desktop, command := settings.Notify.Desktop, settings.Notify.Command.Args()
	if sender == UI {
		if desktop != config.Auto || !hasDesktop(host) {
			return nil
		}
		return showOnDesktop(ctx, event)
	}
	if desktop == config.On {
		err = showOnDesktop(ctx, event)
	}
	if len(command) > 0 {
		if failure := runCommand(ctx, host, command, event); failure != nil {
			err = errors.Join(err, fmt.Errorf("notify.command: %w", failure))
		}
	}
	return err
}

func hasDesktop(host *record.Host) bool {
	_, missing := hostprogram.LookPath(desktopCommand(runtime.GOOS, Event{})[0])
	return missing == nil && (runtime.GOOS == "darwin" || host.Getenv("DISPLAY")+host.Getenv("WAYLAND_DISPLAY") != "")
}

func showOnDesktop(ctx context.Context, event Event) error {
	if err := run(ctx, desktopCommand(runtime.GOOS, event), nil); err != nil {
		return fmt.Errorf("notify.desktop: %w", err)
	}
	return nil
}

// desktopCommand passes the texts as arguments, past the end of the options.
func desktopCommand(system string, event Event) []string {
	if system == "darwin" {
		const show = `display notification (item 2 of argv) with title "foundry" subtitle (item 1 of argv)`
		return []string{"osascript", "-e", "on run argv", "-e", show, "-e", "end run", "--", event.Title, event.Message}
	}
	// notify-send reads backslash escapes in a body, and the desktop then reads markup.
	plain := strings.NewReplacer(`\`, `\\`, "&", "&amp;", "<", "&lt;", ">", "&gt;")
	return []string{"notify-send", "--app-name=foundry", "--", event.Title, plain.Replace(event.Message)}
}

func runCommand(ctx context.Context, host *record.Host, args []string, event Event) error {
	home, err := state.UserHome(host.Getenv)
	if err != nil {
		return err
	}
	for i, arg := range args {
		if inHome, ok := strings.CutPrefix(arg, "~/"); ok {
			args[i] = filepath.Join(home, inHome)
		}
	}
	line, err := json.Marshal(event)
	if err != nil {
		return err
	}
	return run(ctx, args, append(line, '\n'))
}

func run(ctx context.Context, args []string, input []byte) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it was killed after %s", timeout))
	defer cancel()
	output, err := hostprogram.Run(ctx, os.Environ(), bytes.NewReader(input), args[0], args[1:]...)
	if err == nil {
		return nil
	}
	if said := oneLine(string(output.Stderr)); said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return fmt.Errorf("%s failed: %w", args[0], err)
}

// oneLine shortens a text, and takes out all that could control a terminal or reorder the words.
func oneLine(text string) string {
	const longest = 300
	words := strings.FieldsFunc(text, func(c rune) bool {
		return unicode.IsSpace(c) || unicode.In(c, unicode.Cc, unicode.Bidi_Control)
	})
	line := []rune(strings.Join(words, " "))
	if len(line) > longest {
		line = append(line[:longest-1], '…')
	}
	return string(line)
}
