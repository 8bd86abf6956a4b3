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

type logsOptions struct{ follow bool }

func logsCommand(env *Env) *cli.Command {
	var opts logsOptions
	return &cli.Command{
		Name: "logs", ArgsUsage: "[NAME] [flags]", Usage: "Show the output of a sandbox's command",
		Flags:        []cli.Flag{toggle(&opts.follow, "follow,f", "keep showing new output until the command ends")},
		BashComplete: env.completeFirst(env.sandboxNames),
		Action:       env.action(0, 1, opts.run),
	}
}

func (opts *logsOptions) run(ctx context.Context, env *Env, args []string) error {
	box, err := env.choose(ctx, args, false)
	if err != nil {
		return err
	}
	plain := newPlainText(env.printer)
	if err := errors.Join(run.Logs(ctx, box, plain, opts.follow), plain.flush()); !errors.Is(err, syscall.EPIPE) {
		return err
	}
	return nil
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
		states[i] = EscapeKeepingTabs(state)
	}
	_, err := io.WriteString(p.to, strings.Join(states, "\n")+"\n")
	return err
}
