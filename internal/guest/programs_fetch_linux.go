package guest

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sys/unix"
)

// fetch has the gateway put the program into the tool store.
func (p addedProgram) fetch() error {
	if !p.glibc {
		return fmt.Errorf("its programs need glibc %s or later, which this image lacks; install %s in the image, "+
			"or use a current Debian, Ubuntu or Fedora", OldestGlibc, p.name)
	}
	// The gateway gives up sooner, and says why.
	const timeout = 2 * time.Hour
	return postToGateway(p.Proxy, p.URL+p.name, nil, timeout, p.follow)
}

// follow shows the events of a fetch, and returns how it ended.
func (p addedProgram) follow(events io.Reader) error {
	defer p.show(FetchEvent{Kind: FetchDetail})
	lines := bufio.NewScanner(events)
	for lines.Scan() {
		var event FetchEvent
		switch err := json.Unmarshal(lines.Bytes(), &event); {
		case err != nil:
			return fmt.Errorf("read the gateway's answer: %w", err)
		case event.Kind == FetchDone:
			return nil
		case event.Kind == FetchFailed:
			return errors.New(printable(event.Text))
		}
		p.show(event)
	}
	return errors.Join(errors.New("the gateway stopped before it had finished"), lines.Err())
}

// showOnStderr returns what prints events. Details show only on a terminal, each in place of the last.
func showOnStderr() func(FetchEvent) {
	erase := ""
	return func(event FetchEvent) {
		text := printable(event.Text)
		fmt.Fprint(os.Stderr, erase)
		erase = ""
		if event.Kind != FetchDetail {
			fmt.Fprintln(os.Stderr, "foundry:", text)
		} else if size, err := unix.IoctlGetWinsize(2, unix.TIOCGWINSZ); err == nil && text != "" {
			fmt.Fprintf(os.Stderr, "  %.*s", max(int(size.Col)-4, 1), strings.ReplaceAll(text, "\n", " "))
			erase = "\r\x1b[K"
		}
	}
}

// printable keeps what a registry has said from steering the terminal.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if c != '\n' && !unicode.IsGraphic(c) {
			return ' '
		}
		return c
	}, text)
}
