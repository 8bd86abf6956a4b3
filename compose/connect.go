package compose

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"

	"foundry/internal/backend"
)

// Connect starts a program by `docker exec`, or as the main process of a helper container.
func (d *Docker) Connect(ctx context.Context, id backend.ID, to backend.Target) (io.ReadWriteCloser, error) {
	if to.Helper != nil {
		return d.startHelper(ctx, id, to)
	}
	const doing = "run a command in the container"
	created, err := d.api.ContainerExecCreate(ctx, string(id), container.ExecOptions{
		Cmd: to.Args, User: to.User, WorkingDir: "/", AttachStdin: true, AttachStdout: true, AttachStderr: true,
	})
	if err != nil {
		return nil, d.messages.failure(doing, ifNotRunning(err))
	}
	conn, err := openStream(ctx, func(ctx context.Context) (types.HijackedResponse, error) {
		return d.api.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{})
	})
	if err != nil {
		return nil, d.messages.failure(doing, ifNotRunning(err))
	}
	return newStream(conn, to.Stderr, func() error { return nil }), nil
}

func (d *Docker) startHelper(ctx context.Context, beside backend.ID, to backend.Target) (io.ReadWriteCloser, error) {
	facts, err := d.Facts(ctx)
	if err != nil {
		return nil, err
	}
	// The user has chosen to go without the limits that the engine lacks, or there would be no sandbox to help.
	wanted := *to.Helper
	wanted.Limits, wanted.Hosts = facts.Enforceable(wanted.Limits), nil
	service := hardened(wanted, to.Owner)
	service.NetworkMode, service.Logging.Driver, service.Logging.Options = "none", "none", nil
	switch {
	case wanted.Network != "":
		service.NetworkMode = wanted.Network
	case beside == "":
		// Its guest may serve as a relay.
		service.DNS, service.DNSSearch, service.Sysctls = []string{relayDNS}, []string{"."}, lowPortsForAll()
	default:
		// The engine gives it that container's host name, and refuses another.
		service.NetworkMode, service.Hostname = "container:"+string(beside), ""
	}
	request, err := convert(service)
	if err != nil {
		return nil, err
	}
	// Its stdin ends with this connection, and the container with its program.
	request.config.OpenStdin, request.config.StdinOnce, request.config.AttachStdin = true, true, true
	request.host.AutoRemove = true
	id, err := d.create(ctx, request, string(wanted.ID), wanted.Accept)
	if err != nil {
		return nil, err
	}
	remove := func() error {
		return d.Remove(ctx, backend.Resource{Kind: backend.KindContainer, ID: id, Name: string(id)})
	}
	if err := d.upload(ctx, id, to.Helper.Uploads); err != nil {
		return nil, errors.Join(err, remove())
	}
	if d.podman {
		if err := d.initHelper(ctx, id, beside); err != nil {
			return nil, errors.Join(err, remove())
		}
	}
	conn, err := openStream(ctx, func(ctx context.Context) (types.HijackedResponse, error) {
		options := container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true}
		return d.api.ContainerAttach(ctx, string(id), options)
	})
	if err != nil {
		return nil, errors.Join(d.messages.failure("attach to the container", err), remove())
	}
	helper := newStream(conn, to.Stderr, remove)
	if err := d.Start(ctx, id); err != nil {
		if beside != "" {
			err = ifNotRunning(err)
		}
		return nil, errors.Join(err, helper.Close())
	}
	return helper, nil
}

// stream takes Docker's frames apart as they are read. All of a sandbox's
// traffic passes here, and stdcopy would cost it a goroutine and a copy.
type stream struct {
	io.Writer
	frames *bufio.Reader
	stderr io.Writer
	left   int // of the current stdout frame
	close  func() error
}

func newStream(conn types.HijackedResponse, stderr io.Writer, afterClose func() error) *stream {
	return &stream{
		Writer: conn.Conn, frames: conn.Reader, stderr: cmp.Or(stderr, io.Discard),
		close: sync.OnceValue(func() error { return errors.Join(conn.Conn.Close(), afterClose()) }),
	}
}

func (s *stream) Close() error { return s.close() }

func (s *stream) Read(buffer []byte) (int, error) {
	for s.left == 0 {
		var header [8]byte
		if _, err := io.ReadFull(s.frames, header[:]); err != nil {
			return 0, err
		}
		size := binary.BigEndian.Uint32(header[4:])
		if stdcopy.StdType(header[0]) == stdcopy.Stdout {
			s.left = int(size)
		} else if _, err := io.CopyN(s.stderr, s.frames, int64(size)); err != nil {
			return 0, err
		}
	}
	n, err := s.frames.Read(buffer[:min(len(buffer), s.left)])
	s.left -= n
	return n, err
}
