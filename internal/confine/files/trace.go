package files

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A merge that a guard stops leaves no mark in the repository, and a checkout even exits with 0. But git writes its
// errors to the trace that GIT_TRACE2 names. That is a pipe here, so that nothing of it is stored.

const (
	maxFailures = 1000
	// traceGrace is the wait for the trace's end, which on macOS a process that outlives the run can put off.
	traceGrace = 2 * time.Second
)

// failure is a file that git could not change.
type failure struct{ top, name string }

// gitErrors are what a trace has told. The command can write anything there.
type gitErrors struct {
	// failures maps each to the last git command that met it.
	failures map[failure]string
	// config says that git could not write a config.
	config bool
}

type trace struct {
	// keeper holds the pipe open between the git processes.
	keeper, reader *os.File
	read           chan gitErrors
}

func startTrace(path string) (*trace, error) {
	if err := unix.Mkfifo(path, 0o600); err != nil {
		return nil, &os.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	keeper, err := os.OpenFile(filepath.Clean(path), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	reader, err := os.Open(filepath.Clean(path))
	if err != nil {
		return nil, errors.Join(err, keeper.Close())
	}
	t := &trace{keeper, reader, make(chan gitErrors, 1)}
	go func() { t.read <- readTrace(reader) }()
	return t, nil
}

// endTrace returns nothing when it is called again.
func (g *gitRun) endTrace() (told gitErrors, err error) {
	t := g.trace
	if g.trace = nil; t == nil {
		return told, nil
	}
	err = t.keeper.Close()
	select {
	case told = <-t.read:
	case <-time.After(traceGrace):
	}
	return told, errors.Join(err, t.reader.Close())
}

// readTrace reads lines of the form TIME SOURCE EVENT TEXT.
func readTrace(from io.Reader) gitErrors {
	told := gitErrors{failures: map[failure]string{}}
	event := regexp.MustCompile(`^\S+ \S+ +(worktree|cmd_name|error) (.*)\n`)
	failed := regexp.MustCompile(`^(?:unable to unlink(?: old)? '(.+)'|unable to create (?:file|symlink) (.+)|` +
		`cannot create directory at '(.+)'): `)
	var top, verb string
	for lines := bufio.NewReaderSize(from, 8<<10); ; {
		line, err := lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return told
		}
		match := event.FindSubmatch(line)
		if match == nil {
			continue
		}
		switch kind, text := string(match[1]), string(match[2]); {
		case kind == "worktree":
			top = text
		case kind == "cmd_name":
			verb, _, _ = strings.Cut(text, " ")
		case strings.HasPrefix(text, "could not write config file"):
			told.config = true
		case len(told.failures) < maxFailures:
			if names := failed.FindStringSubmatch(text); names != nil {
				told.failures[failure{top, names[1] + names[2] + names[3]}] = verb
			}
		}
	}
}
