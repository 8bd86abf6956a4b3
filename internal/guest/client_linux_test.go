package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"foundry/network/relay"
)

// behindRelay returns a Connect that leads to a relay with the given guest.
func behindRelay(guest func(*relay.Conn)) Dialer {
	return func(context.Context) (io.ReadWriteCloser, error) {
		near, far := net.Pipe()
		go func() { _ = relay.Serve(far, guest) }()
		return near, nil
	}
}

func TestTheGatewayIsPreferredAndNeverNeeded(t *testing.T) {
	f := newFixture(t)
	answering := func(serve func(io.ReadWriteCloser)) Dialer {
		return func(context.Context) (io.ReadWriteCloser, error) {
			near, far := net.Pipe()
			go serve(far)
			return near, nil
		}
	}
	f.Paused = func(context.Context) bool { return true }
	for _, c := range []struct {
		name     string
		gateway  Dialer
		connects int32
	}{
		{"none runs", func(context.Context) (io.ReadWriteCloser, error) { return nil, os.ErrNotExist }, 1},
		{"it hangs up", answering(func(conn io.ReadWriteCloser) { relay.Hangup(conn) }), 1},
		{"the container is paused", answering(func(io.ReadWriteCloser) {}), 1},
		{"it works", answering(f.server.serve), 0},
	} {
		if f.Gateway = c.gateway; c.connects == 0 {
			f.Paused = nil
		}
		cmd, _ := f.script("exit 4")
		equal(t, "the code when "+c.name, f.run(cmd).Code, 4)
		equal(t, "the back end's streams when "+c.name, f.connects.Swap(0), c.connects)
		check(t, f.Close())
	}
}

func TestAContainerWithoutThisVersionGetsAnotherGuest(t *testing.T) {
	f := newFixture(t)
	current := f.Connect
	for name, old := range map[string]func(*relay.Conn){
		"no guest":      nil,
		"another guest": func(conn *relay.Conn) { _ = relay.Send(conn, relay.Reply{Guest: Version + 1}) },
	} {
		f.Connect, f.Outdated = behindRelay(old), nil
		if _, err := f.Status(t.Context()); !errors.Is(err, errOutdated) || !errors.Is(err, ErrUnreachable) {
			t.Errorf("%s: got %v", name, err)
		}
		f.Outdated = func(context.Context) error {
			f.Connect = current
			return nil
		}
		_, err := f.Status(t.Context())
		check(t, errors.Join(err, f.Close()))
	}
}

func TestEachEndOfTheSocketChecksTheOther(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		agentUID, guestPID int
		want               string
	}{
		{os.Getuid() + 1, os.Getpid(), "<nil>"},
		{os.Getuid(), os.Getpid(), "can't reach the guest: EOF"},
		{os.Getuid() + 1, os.Getpid() + 1, "poses as the guest"},
	} {
		name := fmt.Sprint("@foundry-test-", rand.Uint64())
		listener, err := net.Listen("unix", name)
		check(t, err)
		defer listener.Close()
		go serveRelays(listener, c.agentUID, false, func(conn net.Conn) { f.server.serve(conn) })
		f.Connect = behindRelay(func(conn *relay.Conn) { joinGuest(conn, name, c.guestPID) })
		if _, err := f.Status(t.Context()); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
		check(t, f.Close())
	}
}

func TestAHostileGuestGetsAnErrorAndNoMemory(t *testing.T) {
	t.Parallel()
	started := newFrame(replyFrame, 1, []byte("{}"))
	var flood []byte
	for number := range uint32(window + 2) {
		flood = append(flood, newFrame(stdoutFrame, number+2, nil)...)
	}
	for name, sent := range map[string][]byte{
		"a gap":           newFrame(stdoutFrame, 3, nil),
		"too many frames": flood,
		"a false ack":     newFrame(ackFrame, 9, nil),
		"a garbled reply": newFrame(replyFrame, 0, []byte("{")),
	} {
		near, far := net.Pipe()
		go func() { _, _ = far.Write(append(started, sent...)) }()
		if _, err := newLink().carry(near); err == nil {
			t.Errorf("%s was taken", name)
		}
	}
	_, err := readFrame(strings.NewReader("\x02\x00\x00\x00\x00\xff\xff\xff\xff"))
	if !strings.Contains(err.Error(), "long") {
		t.Errorf("a frame of 4 GiB gave %v", err)
	}
}

func TestACallEndsWithItsContextAndAnUnknownOneIsNamed(t *testing.T) {
	f := newFixture(t)
	_, err := call[none, none]("later").do(t.Context(), f.Client, none{})
	if !strings.Contains(fmt.Sprint(err), "later") {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	silent := &Client{Connect: behindRelay(func(conn *relay.Conn) {
		_ = relay.Send(conn, relay.Reply{Guest: Version})
		_, _ = readFrame(conn)
		cancel()
		<-t.Context().Done()
	})}
	if _, err := silent.Status(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	check(t, silent.Close())
}

func TestTheMainProcessRefusesToRunOutsideAContainer(t *testing.T) {
	for _, args := range [][]string{nil, {MainArgument}, {MainArgument, "other"}, {relay.Argument, "more"}} {
		if err := Main(args); !strings.Contains(fmt.Sprint(err), "not for use by hand") {
			t.Errorf("%q: got %v", args, err)
		}
	}
}

func TestAReplyCanClaimOnlyTheGuestsOwnErrors(t *testing.T) {
	for claim, believed := range map[error]bool{
		ErrNotFound: true, ErrUnreachable: false, ErrStillRunning: false, context.Canceled: false, syscall.EPIPE: false,
	} {
		_, err := readReply[none](newFrame(replyFrame, 0, fmt.Appendf(nil, `{"error": "x", "is": %q}`, claim.Error())))
		equal(t, "the claim "+claim.Error(), errors.Is(err, claim), believed)
	}
}

func TestASignalThatFailsIsNotTakenForACommandThatNeverStarted(t *testing.T) {
	started := &Process{client: &Client{
		Connect: func(context.Context) (io.ReadWriteCloser, error) { return nil, os.ErrNotExist },
	}}
	if err := started.Signal(t.Context(), syscall.SIGINT); !errors.Is(err, ErrLost) || errors.Is(err, ErrUnreachable) {
		t.Errorf("got %v", err)
	}
}
