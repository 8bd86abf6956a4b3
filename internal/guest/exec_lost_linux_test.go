package guest

import (
	"context"
	"io"
	"sync/atomic"
	"testing"
	"time"
)

func TestACommandEndsWithAClientThatIsLost(t *testing.T) {
	f := newFixture(t)
	f.server.resumeWindow = 0
	cmd, _ := f.script("setsid sleep 600 & echo $! >daemon; wait")
	cmd.EndsWithClient = true
	connect := f.Connect
	f.Connect = func(ctx context.Context) (io.ReadWriteCloser, error) {
		if f.connects.Load() > 0 {
			return nil, io.ErrClosedPipe
		}
		return connect(ctx)
	}
	_, ended := f.start(t.Context(), cmd)
	daemon := f.pidIn("daemon")
	equal(t, "alive before", alive(daemon), true)
	f.cut()
	eventually(t, "the daemon's end", func() bool { return !alive(daemon) })
	equal(t, "the client has an error", (<-ended).err != nil, true)
}

func TestACommandWaitsForALinkThatComesBack(t *testing.T) {
	f := newFixture(t)
	f.server.resumeWindow = 0
	var down atomic.Bool
	connect := f.Connect
	f.Connect = func(ctx context.Context) (io.ReadWriteCloser, error) {
		if down.Load() {
			return nil, io.ErrClosedPipe
		}
		return connect(ctx)
	}
	cmd, output := f.script("echo before; until [ -e cut ]; do sleep 0.01; done; echo after; exit 3")
	cmd.EndsWithClient, cmd.ResumeWithin = true, time.Minute
	cmd.Reconnect = func(error) bool {
		f.write("cut", "", 0o600)
		down.Store(false)
		return true
	}
	_, ended := f.start(t.Context(), cmd)
	output.await(t, "before")
	down.Store(true)
	f.cut()
	got := <-ended
	check(t, got.err)
	equal(t, "the code", got.Code, 3)
	equal(t, "the output", output.String(), "before\nafter\n")
}
