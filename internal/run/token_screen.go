package run

import (
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"
	"strings"
	"sync"

	"foundry/internal/screen"
)

const (
	tokenStart = "sk-ant-oat"
	// mostTokenOutput bounds what is kept of a program that may redraw for as long as its user takes.
	mostTokenOutput = 4 << 20
)

// tokenScreen passes a program's output on, up to where a token of Claude Code's begins.
type tokenScreen struct {
	to io.Writer

	mu sync.Mutex
	// output is the end of what was written, of which the last held bytes were not passed on.
	output []byte
	held   int
}

func (s *tokenScreen) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shown, from := data, max(0, len(s.output)-len(tokenStart))
	s.output = append(s.output, data...)
	if s.held > 0 {
		shown = nil
	} else if at := bytes.Index(s.output[from:], []byte(tokenStart)); at >= 0 {
		shown = data[:max(0, from+at-(len(s.output)-len(data)))]
	}
	s.output = s.output[max(0, len(s.output)-mostTokenOutput):]
	s.held = min(s.held+len(data)-len(shown), len(s.output))
	_, err := s.to.Write(shown)
	return len(data), err
}

// finish returns the token that the screen was left with, or "". If there is none, what was held back is shown.
func (s *tokenScreen) finish(ctx context.Context, size screen.Size) (token string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The program draws only what differs from its last frame, so its output has to be replayed. The extra
	// rows keep the token from scrolling off.
	size.Rows *= 4
	rows, err := screen.Render(context.WithoutCancel(ctx), s.output, size, false)
	rest := s.output[len(s.output)-s.held:]
	if token = findToken(rows); token != "" {
		// Its last codes give the cursor and the keyboard back.
		modes := regexp.MustCompile(`\x1b\[(\?[\d;]+[hl]|[<>][\d;]*[mu])`).FindAll(rest, -1)
		rest = append(bytes.Join(modes, nil), "\x1b[0m(not shown)\r\n"...)
	}
	_, unwritten := s.to.Write(rest)
	return token, errors.Join(err, unwritten)
}

// findToken joins the rows over which the last token is wrapped. A blank row or a sentence follows it.
func findToken(rows []string) string {
	found := regexp.MustCompile(tokenStart+`[\w-]*(?m:$\n *[\w-]+$)*`).FindAllString(strings.Join(rows, "\n"), -1)
	if len(found) == 0 {
		return ""
	}
	return strings.Join(strings.Fields(found[len(found)-1]), "")
}
