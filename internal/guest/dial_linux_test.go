package guest

import (
	"context"
	"io"
	"net"
	"testing"

	"foundry/network/relay"
)

func TestDialCarriesBytesAndAHalfClose(t *testing.T) {
	f := newFixture(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer relay.Hangup(conn)
			question, _ := io.ReadAll(conn)
			_, _ = conn.Write(append(question, '!'))
		}
	}()
	conn, err := f.Dial(t.Context(), "tcp", listener.Addr().String())
	check(t, err)
	_, err = io.WriteString(conn, "hello")
	check(t, err)
	check(t, conn.(*relay.Conn).CloseWrite())
	answer, err := io.ReadAll(conn)
	check(t, err)
	equal(t, "the answer", string(answer), "hello!")
	check(t, listener.Close())

	_, err = f.Dial(t.Context(), "unix", f.dir+"/none")
	equal(t, "a missing socket fails", err != nil, true)
}

func TestHangingUpClosesTheStreamsAndKillsNothing(t *testing.T) {
	f := newFixture(t)
	cmd, _ := f.script("echo $$ >pid; cat; trap '' PIPE; while echo x; do :; done; echo $$ >survived")
	input, open := io.Pipe()
	defer relay.Hangup(open)
	cmd.Stdin, cmd.Stdout, cmd.HangsUp = input, nil, true
	ctx, hangUp := context.WithCancel(t.Context())
	_, ended := f.start(ctx, cmd)
	pid := f.pidIn("pid")
	hangUp()
	equal(t, "the process that went on", f.pidIn("survived"), pid)
	<-ended
}
