package sandbox_test

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/gatewayd"
	"foundry/internal/guest"
	"foundry/internal/project/devcontainer"
	"foundry/internal/record"
	"foundry/network/relay"
)

// call is how every fake says what it is asked, and learns whether to fail.
func (w *world) call(name string) error {
	var strike func(string) error
	if w.with(func() { strike = w.strike }); strike == nil {
		return nil
	}
	return strike(name)
}

func (w *world) setStrike(strike func(call string) error) { w.with(func() { w.strike = strike }) }

// backendCall lets a change fail after it has taken effect too. For a question that is the same as before.
func (w *world) backendCall(method string, done bool) error {
	if !done {
		return w.call("backend " + method)
	}
	if slices.Contains([]string{"Apply", "Start", "Stop", "Remove", "Pause", "Unpause"}, method) {
		return w.call("backend " + method + " done")
	}
	return nil
}

func (w *world) programs() record.Programs {
	set := func(call, dir string, alive bool) error {
		err := w.call(call)
		if err == nil {
			w.with(func() { w.gateways[dir] = alive })
		}
		return err
	}
	isAlive := func(dir string) (pid int, alive bool) {
		if w.with(func() { alive = w.gateways[dir] }); alive {
			pid = -1
		}
		return pid, alive
	}
	return record.Programs{
		LocateGuest: func(context.Context, string, string, func()) (string, error) { return "/guest", nil },
		StartGateway: func(_ context.Context, launch gatewayd.Launch) (int, error) {
			return -1, set("gateway Start", launch.Dir, true)
		},
		StopGateway:  func(_ context.Context, dir string) error { return set("gateway Stop", dir, false) },
		GatewayAlive: isAlive,
		GatewayReady: func(_ context.Context, dir string) (gatewayd.Status, error) {
			if _, alive := isAlive(dir); !alive {
				return gatewayd.Status{}, gatewayd.ErrNotRunning
			}
			return gatewayd.Status{Connected: true}, w.call("gateway Ready")
		},
	}
}

// commands is a record.CommandRunner that runs nothing, and reports what it would.
type commands struct{ w *world }

func (c commands) Admit(context.Context, *record.Sandbox, config.Config, []string) error {
	return c.w.call("commands Admit")
}

func (c commands) AdmitFollowUp(context.Context, *record.Sandbox, config.Config, []string, string) error {
	return c.w.call("commands AdmitFollowUp")
}

func (commands) ResumeAgent(context.Context, *record.Sandbox, bool) error { return nil }

func (c commands) SetUp(_ context.Context, _ *record.Sandbox, _ config.Config, command devcontainer.Command) error {
	c.w.host.Report.Note("ran %s", strings.Join(command.Args, " "))
	return c.w.call("commands SetUp")
}

// serveGuest speaks the guest's protocol, and runs nothing. An error there is the client's to report.
func (w *world) serveGuest(_ backend.ID, _ backend.Target, stream io.ReadWriteCloser) {
	_ = relay.Serve(stream, func(conn *relay.Conn) {
		defer relay.Hangup(conn)
		_ = w.answer(conn)
	})
}

// frameHeader comes before each message of that protocol.
type frameHeader struct {
	Kind         byte
	Number, Size uint32
}

func (w *world) answer(conn io.ReadWriter) error {
	var header frameHeader
	var request struct{ Call string }
	if err := relay.Send(conn, relay.Reply{Guest: guest.Version}); err != nil {
		return err
	}
	if err := binary.Read(conn, binary.BigEndian, &header); err != nil {
		return err
	}
	if err := json.NewDecoder(io.LimitReader(conn, int64(header.Size))).Decode(&request); err != nil {
		return err
	}
	var status guest.Status
	var exit guest.ExitStatus
	var refusal error
	w.with(func() { status.Processes, exit.Code, refusal = w.processes, w.gitCode, w.refusal })
	if err := w.call("guest " + request.Call); err != nil {
		return reply[*struct{}](conn, 0, nil, err)
	}
	switch request.Call {
	case "image":
		return reply(conn, 0, guest.Image{Path: "/bin", Sh: "/bin/sh", Git: "/bin/git"}, nil)
	case "status":
		return reply(conn, 0, status, nil)
	case "mounts":
		return reply(conn, 0, struct{}{}, refusal)
	case "root":
		return reply(conn, 0, "", nil)
	case "chown":
		return reply(conn, 0, struct{}{}, nil)
	case "exec":
		err := errors.Join(reply(conn, 1, struct{}{}, nil), reply(conn, 2, exit, nil))
		_, unread := io.Copy(io.Discard, conn)
		return errors.Join(err, unread)
	}
	return reply(conn, 0, struct{}{}, fmt.Errorf("the fake guest has no call %q", request.Call))
}

func reply[Out any](conn io.Writer, number uint32, out Out, failure error) error {
	const replyFrame = 2
	message := struct {
		Out       Out
		Error, Is string
	}{Out: out}
	if failure != nil {
		message.Error, message.Is = failure.Error(), failure.Error()
	}
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if err := binary.Write(conn, binary.BigEndian, frameHeader{replyFrame, number, uint32(len(data))}); err != nil {
		return err
	}
	_, err = conn.Write(data)
	return err
}
