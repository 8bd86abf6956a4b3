//go:build acceptance

package acceptance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A result is what a finished command left.
type result struct {
	args           []string
	stdout, stderr string
	code           int
}

func (r result) String() string {
	return fmt.Sprintf("%q exited %d\nstdout: %.4000s\nstderr: %.4000s", r.args, r.code, r.stdout, r.stderr)
}

// output collects a stream, and may be read while it does.
type output struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.String()
}

// command prepares a program to run as the world's user, with no terminal.
// It is killed if it hangs or outlives the test.
func (w *world) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 2*waitLimit)
	w.t.Cleanup(cancel)
	argv := append([]string{program}, args...)
	if len(w.prefix) > 0 {
		argv = slices.Concat(w.prefix, []string{"env", "-i"}, w.env, argv)
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.cwd, w.env, 10*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// A process is a command under way.
type process struct {
	w              *world
	cmd            *exec.Cmd
	stdout, stderr output
}

func (w *world) start(cmd *exec.Cmd) *process {
	w.t.Helper()
	p := &process{w: w, cmd: cmd}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	check(w.t, cmd.Start())
	return p
}

// signal reaches the process's whole group, as a terminal's Ctrl-C does.
func (p *process) signal(sig syscall.Signal) {
	p.w.t.Helper()
	check(p.w.t, syscall.Kill(-p.cmd.Process.Pid, sig))
}

func (p *process) wait() result {
	p.w.t.Helper()
	code := p.w.exitCode(p.cmd)
	return result{args: p.cmd.Args, stdout: p.stdout.String(), stderr: p.stderr.String(), code: code}
}

// exitCode waits for cmd. Death by a signal gives -1.
func (w *world) exitCode(cmd *exec.Cmd) int {
	w.t.Helper()
	if err := cmd.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		w.t.Fatalf("%q: %v", cmd.Args, err)
	}
	return cmd.ProcessState.ExitCode()
}

// run runs any program to its end, whatever its exit code.
func (w *world) run(program string, args ...string) result {
	w.t.Helper()
	return w.start(w.command(program, args...)).wait()
}

// must runs a program that has to succeed, and returns its trimmed stdout.
func (w *world) must(program string, args ...string) string {
	w.t.Helper()
	r := w.run(program, args...)
	if r.code != 0 {
		w.t.Fatal(r)
	}
	return strings.TrimSpace(r.stdout)
}

// try runs foundry, whatever its exit code.
func (w *world) try(args ...string) result {
	w.t.Helper()
	return w.run(w.bin, args...)
}

// foundry runs a foundry command that has to succeed, and returns its trimmed stdout.
func (w *world) foundry(args ...string) string {
	w.t.Helper()
	return w.must(w.bin, args...)
}

// sh runs a script that has to succeed in a sandbox, and returns its trimmed stdout.
func (w *world) sh(name, script string) string {
	w.t.Helper()
	return w.foundry("exec", name, "--", "sh", "-ec", script)
}

func (w *world) git(args ...string) string {
	w.t.Helper()
	return w.must("git", args...)
}

// decode parses text that has to be one JSON value.
func decode[T any](w *world, text string) T {
	w.t.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		w.t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

// A sandbox holds the JSON fields that scripts may rely on.
type sandbox struct {
	ID          string    `json:"id"`
	Name        string    `json:"name"`
	Status      string    `json:"status"`
	Repo        string    `json:"repo"`
	Branch      string    `json:"branch"`
	Base        string    `json:"base"`
	Worktree    string    `json:"worktree"`
	ComposeFile string    `json:"compose_file"`
	Container   string    `json:"container"`
	Subnet      string    `json:"subnet"`
	NetworkMode string    `json:"network_mode"`
	GatewayPID  int       `json:"gateway_pid"`
	CreatedAt   time.Time `json:"created_at"`
}

// A failure is what a command prints when it fails under --json.
type failure struct {
	Error struct{ Code, Message, Hint string }
}

// create runs `foundry new` with args.
func (w *world) create(args ...string) sandbox {
	w.t.Helper()
	return decode[sandbox](w, w.foundry(append([]string{"new", "--json"}, args...)...))
}

func (w *world) status(name string) sandbox {
	w.t.Helper()
	return decode[sandbox](w, w.foundry("status", name, "--json"))
}

func (w *world) list() []sandbox {
	w.t.Helper()
	return decode[[]sandbox](w, w.foundry("list", "--json"))
}
