package guest

import (
	"context"
	"io"
	"testing"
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
