package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"foundry/internal/fault"
)

// ask prints a question and reads one line. It reads no further, since what
// follows may be meant for a program in a sandbox.
func (e *Env) ask(ctx context.Context, question string) (string, error) {
	e.progress.clear()
	fmt.Fprint(e.errOut, question+" ")
	type reply struct {
		line string
		err  error
	}
	replies := make(chan reply, 1)
	go func() {
		var line []byte
		for letter := []byte{0}; ; line = append(line, letter[0]) {
			if _, err := io.ReadFull(e.in, letter); err != nil || letter[0] == '\n' {
				replies <- reply{strings.TrimSpace(string(line)), err}
				return
			}
		}
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(e.errOut)
		return "", context.Cause(ctx)
	case r := <-replies:
		if errors.Is(r.err, io.EOF) {
			fmt.Fprintln(e.errOut)
			return "", errDeclined()
		}
		return r.line, r.err
	}
}

func errDeclined() error { return fault.New("declined", "nothing was changed") }

// confirm returns nil once the user has agreed to do what, by flag or by answer.
func (e *Env) confirm(ctx context.Context, yes bool, what string) error {
	if yes {
		return nil
	}
	if !e.canAsk() {
		return fault.New(fault.Usage, "this would %s, and there is no terminal to ask on", what).Hint("add --yes to go ahead")
	}
	answer, err := e.ask(ctx, strings.ToUpper(what[:1])+what[1:]+"? [y/N]")
	if err == nil && !slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)) {
		return errDeclined()
	}
	return err
}

// pick lets the user choose a row by its number or its first cell. The first is the default.
func (e *Env) pick(ctx context.Context, question string, choices table) (int, error) {
	numbered := table{headings: append([]string{""}, choices.headings...)}
	for i, row := range choices.rows {
		numbered.rows = append(numbered.rows, append([]string{strconv.Itoa(i + 1)}, row...))
	}
	for _, column := range choices.elastic {
		numbered.elastic = append(numbered.elastic, column+1)
	}
	fmt.Fprint(e.errOut, numbered.render(helpWidth, e.progress.paint))
	for {
		answer, err := e.ask(ctx, fmt.Sprintf("%s [1-%d, Enter for 1]", question, len(choices.rows)))
		if err != nil || answer == "" {
			return 0, err
		}
		if at := slices.IndexFunc(numbered.rows, func(row []string) bool { return row[0] == answer || row[1] == answer }); at >= 0 {
			return at, nil
		}
	}
}
