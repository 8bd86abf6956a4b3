package guest

import (
	"bytes"
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// fixture is a server in this process, and a client that reaches it as it would by the back end.
type fixture struct {
	*Client
	t      *testing.T
	server *server
	dir    string
	// connects counts the client's streams, and stream is the latest.
	connects atomic.Int32
	stream   atomic.Pointer[net.Conn]
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	s, stop := newServer()
	s.env = []string{"PATH=" + os.Getenv("PATH"), "KEPT=old", "CHANGED=old"}
	s.resumeWindow, s.cgroup = time.Minute, t.TempDir()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	f := &fixture{t: t, server: s, dir: dir}
	f.Client = &Client{Connect: func(context.Context) (io.ReadWriteCloser, error) {
		near, far := net.Pipe()
		f.connects.Add(1)
		f.stream.Store(&near)
		go func() { _ = s.serveStream(far) }()
		return near, nil
	}}
	t.Cleanup(func() {
		check(t, f.Close())
		stop()
	})
	return f
}

// cut breaks the client's stream, as a crash of whatever carries it would.
func (f *fixture) cut() { check(f.t, (*f.stream.Load()).Close()) }

// script returns a command whose stdout and stderr both go to the buffer.
func (f *fixture) script(text string) (Command, *buffer) {
	output := &buffer{}
	return Command{Args: []string{"sh", "-c", text}, Dir: f.dir, Stdout: output, Stderr: output}, output
}

func (f *fixture) run(cmd Command) ExitStatus {
	f.t.Helper()
	status, err := f.Run(f.t.Context(), cmd)
	check(f.t, err)
	return status
}

// outcome is what Wait returned.
type outcome struct {
	ExitStatus
	err error
}

func (f *fixture) start(ctx context.Context, cmd Command) (*Process, <-chan outcome) {
	f.t.Helper()
	process, err := f.Exec(ctx, cmd)
	check(f.t, err)
	ended := make(chan outcome, 1)
	go func() {
		status, err := process.Wait()
		ended <- outcome{status, err}
	}()
	return process, ended
}

func (f *fixture) write(name, content string, mode os.FileMode) string {
	f.t.Helper()
	path := filepath.Join(f.dir, name)
	check(f.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(f.t, os.WriteFile(path, []byte(content), mode))
	return path
}

func (f *fixture) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(f.dir, name))
	return string(text)
}

// pidIn waits for a file in which a command has noted a process id.
func (f *fixture) pidIn(name string) (pid int) {
	f.t.Helper()
	eventually(f.t, name, func() bool { return strings.HasSuffix(f.read(name), "\n") })
	pid, err := strconv.Atoi(strings.TrimSpace(f.read(name)))
	check(f.t, err)
	return pid
}

func alive(pid int) bool { return len(commandLines([]int{pid})) > 0 }

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

func (b *buffer) await(t *testing.T, text string) {
	t.Helper()
	eventually(t, text, func() bool { return strings.Contains(b.String(), text) })
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); <-time.After(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}
