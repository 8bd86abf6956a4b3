package terminal

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"foundry/internal/fault"
	"foundry/internal/progress"
)

// A user sits at a real terminal, on which a Prompter asks.
type user struct {
	Prompter
	t         *testing.T
	keys, tty *os.File
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newUser(t *testing.T) user {
	keys, tty, err := pty.Open()
	check(t, err)
	before, err := term.GetState(int(tty.Fd()))
	check(t, err)
	t.Cleanup(func() {
		if after, err := term.GetState(int(tty.Fd())); err != nil || *after != *before {
			t.Errorf("the terminal's modes were not restored: %v", err)
		}
		check(t, errors.Join(keys.Close(), tty.Close()))
	})
	streams := Streams{In: tty, Out: tty, Err: tty, Getenv: func(string) string { return "" }}
	return user{Prompter{NewPrinter(streams)}, t, keys, tty}
}

// sees reads the screen up to text.
func (u user) sees(text string) {
	var screen []byte
	for !strings.HasSuffix(string(screen), text) {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(u.keys.Fd()), Events: unix.POLLIN}}, 10_000)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		letter := []byte{0}
		if ready > 0 {
			_, err = u.keys.Read(letter)
		}
		if ready == 0 || err != nil {
			u.t.Errorf("the screen never showed %q: %v\n%q", text, err, screen)
			return
		}
		screen = append(screen, letter...)
	}
}

func (u user) types(keys string) {
	if _, err := u.keys.WriteString(keys); err != nil {
		u.t.Error(err)
	}
}

// answers types keys once the question shows, and returns a context that ends if that isn't enough.
func (u user) answers(question, keys string) context.Context {
	ctx, cancel := context.WithTimeout(u.t.Context(), 10*time.Second)
	var typing sync.WaitGroup
	typing.Go(func() {
		u.sees(question)
		u.types(keys)
	})
	u.t.Cleanup(typing.Wait)
	u.t.Cleanup(cancel)
	return ctx
}

func TestAnAnswerCanBeEditedAndWhatFollowsIsLeft(t *testing.T) {
	u := newUser(t)
	const left, backspace = "\x1b[D", "\x7f"
	ctx := u.answers("Branch: ", " grße"+left+left+"öx"+backspace+"\rnext\r")
	answer, err := u.Ask(ctx, "Branch:")
	if err != nil || answer != "größe" {
		t.Errorf("got %q, %v", answer, err)
	}
	if answer, err = u.Ask(ctx, "Run:"); err != nil || answer != "next" {
		t.Errorf("the next answer is %q, %v", answer, err)
	}
}

func TestOnlyAYesAfterTheQuestionConfirms(t *testing.T) {
	for _, test := range []struct {
		ahead, answer string
		want          error
	}{
		{"", "y\r", nil}, {"", "YES\r", nil}, {"n\r", "y\r", nil},
		{"", "\r", ErrDeclined}, {"", "yep\r", ErrDeclined}, {"", "\x04", ErrDeclined},
		{"y\r", "\r", ErrDeclined}, {"y", "\r", ErrDeclined},
	} {
		u := newUser(t)
		u.types(test.ahead)
		u.sees(test.ahead) // the echo shows that the terminal has the keys
		err := u.Confirm(u.answers("Destroy it? [y/N] ", test.answer), false, "destroy it")
		if !errors.Is(err, test.want) {
			t.Errorf("%q ahead, then %q: got %v, want %v", test.ahead, test.answer, err, test.want)
		}
	}
}

func TestACancelledQuestionTakesNoLaterAnswer(t *testing.T) {
	u := newUser(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := u.Ask(ctx, "First?"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if answer, err := u.Ask(u.answers("Second? ", "this\r"), "Second?"); err != nil || answer != "this" {
		t.Errorf("got %q, %v", answer, err)
	}
}

func TestPickTakesANumberOrAName(t *testing.T) {
	choices := Table{Headings: []string{"NAME"}, Rows: [][]string{{"first"}, {"second"}}}
	for keys, want := range map[string]int{"\r": 0, "2\r": 1, "second\r": 1, "3\rsec\r2\r": 1} {
		u := newUser(t)
		if got, err := u.Pick(u.answers("Enter for 1] ", keys), "Which?", choices); err != nil || got != want {
			t.Errorf("%q: got %d, %v, want %d", keys, got, err, want)
		}
	}
}

func TestWithoutATerminalNothingAsksOrWritesEscapes(t *testing.T) {
	read, write, err := os.Pipe()
	check(t, err)
	printer := NewPrinter(Streams{In: read, Out: write, Err: write, Getenv: func(string) string { return "" }})
	if err := (Prompter{printer}).Confirm(t.Context(), false, "destroy it"); fault.CodeOf(err) != fault.Usage {
		t.Errorf("without --yes: %v", err)
	}
	check(t, Prompter{printer}.Confirm(t.Context(), true, "destroy it"))
	printer.Report(progress.Event{Kind: progress.Detail, Text: "42%"})
	printer.Warnf("one\nfoundry: \x1b[2J")
	printer.Error(fault.New(fault.Failed, "it failed").Hint("try again"))
	printer.Table(Table{Headings: []string{"NAME"}})
	printer.Fields(Fields{{"id", "\a"}, {"empty", ""}})
	check(t, write.Close())
	got, err := io.ReadAll(read)
	check(t, errors.Join(err, read.Close()))
	const want = "warning: one\n  foundry: \\x1b[2J\nfoundry: it failed\nhint: try again\nNAME\nid:     \\a\n"
	if string(got) != want {
		t.Errorf("got %q", got)
	}
}
