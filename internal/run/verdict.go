package run

import (
	"bytes"
	"cmp"
	"io"
	"strconv"
	"strings"
	"sync"

	"foundry/compose"
	"foundry/internal/capture"
)

// verdict takes the launcher's line out of a command's output.
type verdict struct {
	// known is closed once word and pid are final.
	known  chan struct{}
	settle func()
	word   string
	pid    int // zero unless the command started
	// MemoryKills is the container's count of them when the command started.
	memoryKills int
	// noise is what came instead of the line: the runtime's complaint.
	noise capture.Head

	line []byte
	// early is stdout that overtook the line on stderr. Docker's own complaints
	// come that way too, so it waits until the line tells which it is.
	early  bytes.Buffer
	stdout io.Writer
}

func newVerdict() *verdict {
	v := &verdict{known: make(chan struct{}), noise: capture.Head{Limit: 4 << 10}}
	v.settle = sync.OnceFunc(func() { close(v.known) })
	return v
}

// intercept returns run's streams with the verdict between them and the command.
// Stdin is left unread until the command starts, so a second attempt gets all of it.
func (v *verdict) intercept(run Command) compose.Streams {
	v.stdout = cmp.Or(run.Stdout, io.Discard)
	streams := compose.Streams{Stdout: writerFunc(v.writeStdout), Stderr: v.scan(cmp.Or(run.Stderr, io.Discard))}
	if run.Terminal != nil {
		streams.Stdout = v.scan(v.stdout)
	}
	if run.Stdin != nil {
		streams.Stdin = readerFunc(func(buffer []byte) (int, error) {
			if <-v.known; v.pid == 0 {
				return 0, io.EOF
			}
			return run.Stdin.Read(buffer)
		})
	}
	return streams
}

func (v *verdict) writeStdout(data []byte) (int, error) {
	const mostHeld = 16 << 20
	if v.pid != 0 {
		return v.stdout.Write(data)
	}
	if _, err := v.noise.Write(data); err != nil || v.early.Len() > mostHeld {
		return 0, cmp.Or(err, io.ErrShortWrite)
	}
	return v.early.Write(data)
}

func (v *verdict) scan(next io.Writer) io.Writer {
	return writerFunc(func(data []byte) (int, error) {
		rest := data
		for v.word == "" && len(rest) > 0 {
			part, after, whole := bytes.Cut(rest, []byte("\n"))
			rest = after
			if v.line = append(v.line, part[:min(len(part), v.noise.Limit-len(v.line))]...); whole {
				if err := v.read(); err != nil {
					return 0, err
				}
			}
		}
		if len(rest) > 0 {
			if _, err := next.Write(rest); err != nil {
				return 0, err
			}
		}
		return len(data), nil
	})
}

func (v *verdict) read() error {
	line := string(v.line)
	v.line = nil
	// A terminal may have echoed something ahead of it.
	_, word, ours := strings.Cut(strings.TrimSpace(line), "foundry:")
	word, count, _ := strings.Cut(word, " ")
	pid, notNumber := strconv.Atoi(word)
	if !ours || notNumber != nil && !strings.HasPrefix(word, "no-") {
		_, err := v.noise.Write([]byte(line + "\n"))
		return err
	}
	if kills, err := strconv.Atoi(count); err == nil {
		v.memoryKills = kills
	}
	v.word, v.pid = word, pid
	v.settle()
	_, err := v.early.WriteTo(v.stdout)
	return err
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(buffer []byte) (int, error) { return f(buffer) }
