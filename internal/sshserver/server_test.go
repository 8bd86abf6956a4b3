package sshserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"foundry/internal/fault"
	"foundry/internal/run"
	"foundry/state"
)

type runFunc func(context.Context, run.SSHCommand) (int, error)

func (f runFunc) Run(ctx context.Context, cmd run.SSHCommand) (int, error) { return f(ctx, cmd) }

// Forward answers with the target's name, unless that is on port 1, or on 3, where it stays silent.
func (f runFunc) Forward(ctx context.Context, target Target, use func(io.ReadWriteCloser)) error {
	switch target.Port {
	case 1:
		return fault.New(fault.Refused, "%s", strings.Repeat("not there ", 100_000))
	case 3:
		silent, _ := net.Pipe()
		use(halfClosable{silent})
		_, err := f(ctx, run.SSHCommand{})
		return err
	}
	use(struct {
		io.ReadCloser
		io.Writer
	}{io.NopCloser(strings.NewReader(target.String())), io.Discard})
	return nil
}

type halfClosable struct{ net.Conn }

func (halfClosable) CloseWrite() error { return nil }

func TestMain(m *testing.M) {
	lastDataWait = 0
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newHome(t *testing.T) state.Home {
	t.Parallel()
	home := state.Home(t.TempDir())
	check(t, home.Create())
	return home
}

// connect returns a client of a server that has to end with it.
func connect(t *testing.T, sandbox runFunc) *ssh.Client {
	key, err := HostKey(t.Context(), newHome(t))
	check(t, err)
	serverIn, clientOut, err := os.Pipe()
	check(t, err)
	clientIn, serverOut, err := os.Pipe()
	check(t, err)
	served := make(chan error)
	go func() {
		served <- Server{
			Key: key, Sandbox: sandbox, Warn: func(err error) { t.Error(err) },
			Explain: func(err error) (string, int) { return err.Error() + "\n", 126 },
		}.Serve(context.Background(), serverIn, serverOut)
	}()
	conn, channels, requests, err := ssh.NewClientConn(pipes{clientIn, clientOut}, "",
		&ssh.ClientConfig{HostKeyCallback: ssh.FixedHostKey(key.PublicKey())})
	check(t, err)
	t.Cleanup(func() { check(t, errors.Join(conn.Close(), <-served, serverIn.Close(), clientIn.Close())) })
	return ssh.NewClient(conn, channels, requests)
}

func newSession(t *testing.T, client *ssh.Client) *ssh.Session {
	session, err := client.NewSession()
	check(t, err)
	return session
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus()
	}
	return -1
}

func TestASessionCarriesItsTerminalAndSignals(t *testing.T) {
	session := newSession(t, connect(t, func(_ context.Context, cmd run.SSHCommand) (int, error) {
		_, err := fmt.Fprint(cmd.Stdout, cmd.Line, cmd.Env, cmd.Terminal.Size, <-cmd.Terminal.Resizes, <-cmd.Signals)
		return 7, err
	}))
	var stdout strings.Builder
	session.Stdout = &stdout
	for name, accepted := range map[string]bool{"COLORTERM": true, "BASH_ENV": false, "LANG": false} {
		if err := session.Setenv(name, "x"); (err == nil) != accepted {
			t.Errorf("setting %s: %v", name, err)
		}
	}
	check(t, session.RequestPty("vt100", 0, 0, nil))
	check(t, session.Start("a 'b'"))
	if again, err := session.SendRequest("shell", true, nil); again || err != nil {
		t.Errorf("a second command: %v, %v", again, err)
	}
	check(t, errors.Join(session.WindowChange(50, 120), session.Signal("NONE"), session.Signal(ssh.SIGTERM)))
	const want = "a 'b'[COLORTERM=x TERM=vt100] {80 24} {120 50} terminated"
	if code := exitCode(session.Wait()); code != 7 || stdout.String() != want {
		t.Errorf("exited %d after %q", code, stdout.String())
	}
}

func TestAFailureReachesTheSession(t *testing.T) {
	// A broken connection to the engine must not pass for a client that has left.
	client := connect(t, func(context.Context, run.SSHCommand) (int, error) { return 0, io.EOF })
	if output, err := newSession(t, client).CombinedOutput("x"); exitCode(err) != 126 || string(output) != "EOF\n" {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestClosingASessionHangsUpOnItsCommand(t *testing.T) {
	causes := make(chan error)
	session := newSession(t, connect(t, func(ctx context.Context, _ run.SSHCommand) (int, error) {
		<-ctx.Done()
		causes <- context.Cause(ctx)
		return 0, ctx.Err()
	}))
	check(t, errors.Join(session.RequestSubsystem("sftp"), session.Close()))
	if cause := <-causes; !errors.Is(cause, run.ErrHungUp) {
		t.Errorf("got %v", cause)
	}
}

func TestNothingLeadsBackToTheHost(t *testing.T) {
	client := connect(t, nil)
	session := newSession(t, client)
	for _, name := range []string{"auth-agent-req@openssh.com", "x11-req"} {
		if granted, err := session.SendRequest(name, true, nil); granted || err != nil {
			t.Errorf("%s: %v, %v", name, granted, err)
		}
	}
	for _, name := range []string{"tcpip-forward", "streamlocal-forward@openssh.com"} {
		if granted, _, err := client.SendRequest(name, true, nil); granted || err != nil {
			t.Errorf("%s: %v, %v", name, granted, err)
		}
	}
	if _, _, err := client.OpenChannel("tun@openssh.com", nil); !rejected(err, ssh.UnknownChannelType) {
		t.Errorf("a tunnel: %v", err)
	}
	if session.RequestSubsystem("other") == nil {
		t.Error("an unknown subsystem was granted")
	}
}

func rejected(err error, reason ssh.RejectionReason) bool {
	rejection, ok := errors.AsType[*ssh.OpenChannelError](err)
	return ok && rejection.Reason == reason
}

func TestForwardsNameTheirTargets(t *testing.T) {
	client := connect(t, nil)
	for address, network := range map[string]string{"localhost:80": "tcp", "[::1]:2": "tcp", "/tmp/a b": "unix"} {
		conn, err := client.Dial(network, address)
		check(t, err)
		if got, err := io.ReadAll(conn); string(got) != address || err != nil {
			t.Errorf("%s led to %q, %v", address, got, err)
		}
	}
	if _, err := client.Dial("tcp", net.JoinHostPort("localhost", "1")); !rejected(err, ssh.Prohibited) {
		t.Errorf("a refused target: %v", err)
	}
}

func TestASilentServerDoesNotKeepAForwardThatWasClosed(t *testing.T) {
	ended := make(chan struct{})
	conn, err := connect(t, func(context.Context, run.SSHCommand) (int, error) {
		close(ended)
		return 0, nil
	}).Dial("tcp", "localhost:3")
	check(t, err)
	check(t, conn.Close())
	<-ended
}

func TestAConnectionHasALimitOnChannels(t *testing.T) {
	client := connect(t, nil)
	for range mostChannels {
		newSession(t, client)
	}
	if _, err := client.NewSession(); !rejected(err, ssh.ResourceShortage) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyTheSandboxItselfIsATarget(t *testing.T) {
	const both, none = "[127.0.0.1:80 [::1]:80]", "[]"
	for host, want := range map[string]string{
		"localhost": both, "LocalHost": both, "0.0.0.0": both, "127.0.0.2": "[127.0.0.2:80]", "::1": "[[::1]:80]",
		"db": none, "localhost.example.test": none, "10.0.0.1": none, "169.254.169.254": none, "": none, "127.1": none,
	} {
		if _, got := (Target{Host: host, Port: 80}).addresses(); fmt.Sprint(got) != want {
			t.Errorf("%q: got %s", host, got)
		}
	}
	for socket, want := range map[string]string{"/a": "[/a]", "@foundry-guest": none, "\x00a": none, "a": none} {
		if _, got := (Target{Socket: socket}).addresses(); fmt.Sprint(got) != want {
			t.Errorf("%q: got %s", socket, got)
		}
	}
}

func TestAHostStandsForOneSandbox(t *testing.T) {
	names := []string{"Fix-Auth", "v1.foundry", "api", "API"}
	for host, want := range map[string]string{
		"fix-auth.foundry": "Fix-Auth", "v1.foundry.foundry": "v1.foundry", "fix.foundry": "fix", "api.foundry": "",
	} {
		if got, err := NameOf(host, names); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", host, got, err)
		}
	}
}
