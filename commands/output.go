package commands

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode"
	"unicode/utf8"

	"foundry/internal/fault"
)

// output is stdout. It remembers a failure to write, so that foundry can finish
// what it is doing and still not exit with 0.
type output struct {
	to   io.Writer
	lock sync.Mutex
	err  error
}

func (o *output) Write(data []byte) (int, error) {
	o.lock.Lock()
	defer o.lock.Unlock()
	n, err := o.to.Write(data)
	if o.err == nil {
		o.err = err
	}
	return n, err
}

func (o *output) fail(err error) {
	o.lock.Lock()
	defer o.lock.Unlock()
	o.err = errors.Join(o.err, err)
}

func (o *output) failure() error {
	o.lock.Lock()
	defer o.lock.Unlock()
	// A reader that has seen enough, such as head, is no failure.
	if o.err == nil || errors.Is(o.err, syscall.EPIPE) {
		return nil
	}
	return fmt.Errorf("write the result: %w", o.err)
}

// printf prints a result. The caller escapes whatever may come from a sandbox.
func (e *Env) printf(format string, args ...any) {
	e.progress.clear()
	fmt.Fprintf(e.stdout, format, args...)
}

// sayf tells the user something that is no result, such as the next command to type.
func (e *Env) sayf(format string, args ...any) {
	e.progress.line(escapeLines(fmt.Sprintf(format, args...)))
}

func (e *Env) printJSON(value any) {
	e.progress.clear()
	e.printedJSON = true
	encoder := json.NewEncoder(e.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		e.stdout.fail(err)
	}
}

type jsonError struct {
	Code    fault.Code `json:"code"`
	Message string     `json:"message"`
	Hint    string     `json:"hint"`
}

func errorJSON(err error) *jsonError {
	if err == nil {
		return nil
	}
	return &jsonError{fault.CodeOf(err), err.Error(), hintFor(err)}
}

func hintFor(err error) string {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || strings.Contains(strings.ToLower(err.Error()), "no space left on device") {
		return "the disk is full: free some space, for instance with `foundry prune --trash`, and try again"
	}
	return fault.HintOf(err)
}

func (e *Env) printError(err error) {
	paint := e.progress.paint
	e.progress.line(paint(red, "foundry:") + " " + escapeLines(err.Error()))
	if hint := hintFor(err); hint != "" {
		e.progress.line(paint(faint, "hint:") + " " + escapeLines(hint))
	}
}

// escape makes text safe for a terminal: control characters, those that reorder
// text, and bytes that are not UTF-8 are spelled out.
func escape(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		c, size := utf8.DecodeRuneInString(text)
		if c == utf8.RuneError && size == 1 || unicode.In(c, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// escapeLines is escape for text of several lines. The later ones are indented,
// so that none can pass for a message of foundry's own.
func escapeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = escape(strings.TrimSuffix(line, "\r"))
	}
	return strings.Join(lines, "\n  ")
}

type colour string

const (
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	faint  colour = "2"
)

// painter returns a function that colours text, if f is a screen and the user wants colour.
func (e *Env) painter(f *os.File) func(colour, string) string {
	if !e.isScreen(f) || e.Getenv("NO_COLOR") != "" {
		return func(_ colour, text string) string { return text }
	}
	return func(c colour, text string) string { return "\x1b[" + string(c) + "m" + text + "\x1b[0m" }
}

func plural(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "x"):
		return fmt.Sprintf("%d %ses", n, noun)
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// age is a short, rough form of the time since moment.
func age(moment time.Time) string {
	switch since := time.Since(moment); {
	case moment.IsZero():
		return "-"
	case since < time.Minute:
		return fmt.Sprintf("%ds", max(0, int(since.Seconds())))
	case since < time.Hour:
		return fmt.Sprintf("%dm", int(since.Minutes()))
	case since < 48*time.Hour:
		return fmt.Sprintf("%dh", int(since.Hours()))
	default:
		return fmt.Sprintf("%dd", int(since.Hours()/24))
	}
}
