package record

import (
	"errors"
	"path"
	"strconv"
	"strings"
	"time"

	"foundry/internal/guest"
	"foundry/internal/safefs"
)

// Command is the sandbox's own command, as far as files tell. One that was killed may look like one that runs.
type Command struct {
	// Name is that of its program, without a folder.
	Name string
	// Line is its first words, for a person to read.
	Line string
	// Begun is zero if there is no command. Ended is zero, and ExitCode nil, until it has exited.
	Begun, Ended time.Time
	ExitCode     *int
	// HungUp is when its pane was killed, which leaves no exit code, or else zero.
	HungUp time.Time
}

// ReadCommand reads the files that the session's command begins and ends with.
func ReadCommand(box *Sandbox) (c Command, err error) {
	const longestPath, longestCode = 4 << 10, 16
	text, begun, err := readWithTime(safefs.Dir(box.Path(EtcFolder)), CommandFile, longestPath)
	if err != nil {
		return c, safefs.IgnoreMissing(err)
	}
	words := commandWords(string(text))
	c = Command{Name: path.Base(words[0]), Line: strings.Join(words, " "), Begun: begun}
	// The sandbox writes this file. Anything but a number in it is no exit code.
	text, ended, unreadable := readWithTime(SessionDir(box), guest.SessionExit, longestCode)
	if code, garbled := strconv.Atoi(strings.TrimSpace(string(text))); errors.Join(unreadable, garbled) == nil {
		if c.ExitCode, c.Ended = &code, time.Now(); ended.Before(c.Ended) {
			c.Ended = ended
		}
	} else if unreadable == nil && len(text) == 0 {
		c.HungUp = ended
	}
	return c, nil
}

// commandWords splits the start of CommandFile. An earlier foundry wrote a script there, which begins with
// `set --` and each word in single quotes.
func commandWords(text string) (words []string) {
	rest, isScript := strings.CutPrefix(text, "set -- '")
	if !isScript {
		return strings.Split(text, "\x00")
	}
	rest = strings.ReplaceAll(rest, `'\''`, "\x00")
	for more := true; more; rest, more = strings.CutPrefix(rest, " '") {
		var word string
		word, rest, _ = strings.Cut(rest, "'")
		words = append(words, strings.ReplaceAll(word, "\x00", "'"))
	}
	return words
}

// readWithTime returns up to limit bytes of a file, and when it was written.
func readWithTime(dir safefs.Dir, name string, limit int64) (text []byte, written time.Time, err error) {
	text, info, err := safefs.ReadStart(dir, name, limit)
	if err != nil {
		return nil, written, err
	}
	return text, info.ModTime(), nil
}
