package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"foundry/internal/fault"
)

// ErrDeclined means that the user answered no, or ended the input.
var ErrDeclined error = fault.New("declined", "nothing was changed")

// Prompter asks questions on stderr, and reads the answers from stdin. The caller escapes the questions.
type Prompter struct{ Printer *Printer }

// CanAsk reports whether a person can see a question and answer it.
func (p Prompter) CanAsk() bool {
	return IsTerminal(p.Printer.streams.In) && IsTerminal(p.Printer.streams.Err)
}

// Ask prints a question, and returns the line that the user types. It reads
// no further, since what follows may be meant for a program in a sandbox.
func (p Prompter) Ask(ctx context.Context, question string) (string, error) {
	return p.ask(ctx, question, setModes, (*term.Terminal).ReadLine)
}

// AskFresh is Ask for a question that grants or destroys something. It first
// drops what was typed ahead, which can't be an answer to a question not yet seen.
func (p Prompter) AskFresh(ctx context.Context, question string) (string, error) {
	return p.ask(ctx, question, setModesAndFlush, (*term.Terminal).ReadLine)
}

// AskSecret is Ask for a question of one line, whose answer is not shown.
func (p Prompter) AskSecret(ctx context.Context, question string) (string, error) {
	return p.ask(ctx, question, setModes, func(editor *term.Terminal) (string, error) {
		return editor.ReadPassword(question + " ")
	})
}

func (p Prompter) ask(
	ctx context.Context, question string, request uint, read func(*term.Terminal) (string, error),
) (answer string, err error) {
	streams := p.Printer.streams
	restore, err := passKeys(streams.In, request)
	if err != nil {
		return "", fmt.Errorf("ask on the terminal: %w", err)
	}
	keys := NewKeyboard(streams.In)
	keys.oneByOne = true
	defer func() {
		keys.Stop()
		err = errors.Join(err, restore())
	}()
	p.Printer.Clear()
	lastLine := strings.LastIndex(question, "\n") + 1
	fmt.Fprint(streams.Err, question[:lastLine])
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keys, streams.Err}, question[lastLine:]+" ")
	// The terminal wraps a long question by itself. The editor would break it with a newline.
	if err := editor.SetSize(math.MaxInt16, 1); err != nil {
		return "", err
	}
	type reply struct {
		line string
		err  error
	}
	replies := make(chan reply, 1)
	go func() {
		line, err := read(editor)
		replies <- reply{line, err}
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(streams.Err)
		return "", context.Cause(ctx)
	case r := <-replies:
		if errors.Is(r.err, io.EOF) {
			fmt.Fprintln(streams.Err)
			return "", ErrDeclined
		}
		return strings.TrimSpace(r.line), r.err
	}
}

// Confirm returns nil once the user has agreed to do what, by the flag --yes or by an answer.
func (p Prompter) Confirm(ctx context.Context, yes bool, what string) error {
	if yes {
		return nil
	}
	if !p.CanAsk() {
		return fault.New(fault.Usage, "this would %s, and there is no terminal to ask on", what).
			Hint("add --yes to go ahead")
	}
	answer, err := p.AskFresh(ctx, Escape(strings.ToUpper(what[:1])+what[1:])+"? [y/N]")
	if err == nil && !slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)) {
		return ErrDeclined
	}
	return err
}

// Pick lets the user choose a row by its number or its first cell. The first row is the default.
func (p Prompter) Pick(ctx context.Context, question string, choices Table) (int, error) {
	numbered := Table{Headings: append([]string{""}, choices.Headings...)}
	for i, row := range choices.Rows {
		numbered.Rows = append(numbered.Rows, append([]string{strconv.Itoa(i + 1)}, row...))
	}
	for _, column := range choices.Shorten {
		numbered.Shorten = append(numbered.Shorten, column+1)
	}
	columns, _ := Size(p.Printer.streams.Err)
	list := numbered.Render(columns, p.Printer.PaintErr)
	for ; ; list = "" {
		answer, err := p.Ask(ctx, fmt.Sprintf("%s%s [1-%d, Enter for 1]", list, question, len(choices.Rows)))
		if err != nil || answer == "" {
			return 0, err
		}
		isChosen := func(row []string) bool { return row[0] == answer || row[1] == answer }
		if at := slices.IndexFunc(numbered.Rows, isChosen); at >= 0 {
			return at, nil
		}
	}
}
