package commands

import (
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"foundry/internal/run"
)

func logsCommand(env *Env) *command {
	var follow bool
	return &command{
		name: "logs", group: groupReview, summary: "Show the output of a sandbox's command", usage: "[NAME] [flags]", most: 1,
		details: "logs shows what the command given to `foundry new` has printed, as plain text, also once the sandbox is stopped. " +
			"For its commits, see `foundry log`.",
		examples: []string{"foundry logs try-1", "foundry logs try-1 -f"},
		flags:    []cli.Flag{toggle(&follow, "follow,f", "go on until the command ends")},
		run: func(ctx context.Context, args []string) error {
			box, err := env.choose(ctx, args, false)
			if err != nil {
				return err
			}
			plain := newPlainText(env.stdout)
			if err := errors.Join(run.Logs(ctx, box, plain, follow), plain.flush()); !errors.Is(err, syscall.EPIPE) {
				return err
			}
			return nil
		},
	}
}

// plainText turns what a program wrote to a terminal into lines that can't steer one.
type plainText struct {
	to      io.Writer
	codes   *regexp.Regexp
	pending []byte
}

func newPlainText(to io.Writer) *plainText {
	// Colours and movements, titles and links, character sets, and keypad modes.
	return &plainText{to: to, codes: regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\)|[()][0-9A-Z]|[=>78])`)}
}

func (p *plainText) Write(data []byte) (int, error) {
	const longestLine = 1 << 20
	for line := range bytes.Lines(data) {
		if p.pending = append(p.pending, line...); line[len(line)-1] == '\n' || len(p.pending) > longestLine {
			if err := p.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(data), nil
}

func (p *plainText) flush() error {
	if len(p.pending) == 0 {
		return nil
	}
	line := strings.TrimRight(p.codes.ReplaceAllString(string(p.pending), ""), "\r\n")
	p.pending = p.pending[:0]
	// Each state of a progress bar gets a line of its own, so that none hides another.
	states := strings.Split(strings.TrimLeft(line, "\r"), "\r")
	for i, state := range states {
		states[i] = escapeKeepingTabs(state)
	}
	_, err := io.WriteString(p.to, strings.Join(states, "\n")+"\n")
	return err
}
