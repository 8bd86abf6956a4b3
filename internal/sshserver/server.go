// Package sshserver is the ssh server that ssh starts as its ProxyCommand, and the client's settings that lead to it.
// It runs on the host, but serves only a sandbox: it listens nowhere, opens no channel to the client, and does nothing
// for one that `foundry exec` could not. It is not an API.
package sshserver

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"foundry/internal/run"
	"foundry/network/relay"
)

const (
	// mostChannels bounds a connection's sessions and forwards, each of which costs the guest descriptors and memory.
	mostChannels = 256
	// version begins so because only then does OpenSSH tell of an output that nobody reads, as in `ssh ... | head`.
	version = "SSH-2.0-OpenSSH-compatible_foundry"
)

// Sandbox is what a connection leads to. It is used concurrently.
type Sandbox interface {
	// Run returns the command's exit code, unless it fails.
	Run(ctx context.Context, cmd run.SSHCommand) (int, error)
	// Forward calls use with a connection to target, unless it fails. use closes it.
	Forward(ctx context.Context, target Target, use func(io.ReadWriteCloser)) error
}

// Server serves one sandbox.
type Server struct {
	Key     ssh.Signer
	Sandbox Sandbox
	// Explain turns a failure into lines for a terminal, and an exit code.
	Explain func(error) (text string, code int)
	// Warn takes a failure that the client can no longer be told.
	Warn func(error)
}

// Serve serves the client on in and out until it leaves or ctx ends, and waits for its sessions to hang up.
func (s Server) Serve(ctx context.Context, in io.Reader, out io.WriteCloser) error {
	// Whoever can start this process can also run `foundry exec`.
	config := &ssh.ServerConfig{NoClientAuth: true, ServerVersion: version}
	config.AddHostKey(s.Key)
	ctx, hangUp := context.WithCancelCause(ctx)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer hangUp(run.ErrHungUp)
	// Closing a file doesn't end a read from it, but the client answers by closing its end.
	context.AfterFunc(ctx, func() { relay.Hangup(out) })
	_, channels, requests, err := ssh.NewServerConn(pipes{in, out}, config)
	if err != nil {
		return fmt.Errorf("greet the ssh client: %w", err)
	}
	// This refuses remote forwards, which would lead from the sandbox to the host.
	go ssh.DiscardRequests(requests)
	slots := make(chan struct{}, mostChannels)
	for offer := range channels {
		if len(slots) == mostChannels {
			reject(offer, ssh.ResourceShortage, fmt.Sprintf("a connection carries at most %d channels", mostChannels))
			continue
		}
		slots <- struct{}{}
		serving.Go(func() {
			defer func() { <-slots }()
			if offer.ChannelType() == "session" {
				s.serveSession(ctx, offer)
			} else {
				s.serveForward(ctx, offer)
			}
		})
	}
	return nil
}

// reject can only fail if the client has left.
func reject(offer ssh.NewChannel, reason ssh.RejectionReason, why string) {
	_ = offer.Reject(reason, why)
}

// pipes is the connection that the library wants. It sets no deadline.
type pipes struct {
	io.Reader
	io.WriteCloser
}

func (pipes) LocalAddr() net.Addr              { return &net.UnixAddr{Net: "pipe"} }
func (pipes) RemoteAddr() net.Addr             { return &net.UnixAddr{Net: "pipe"} }
func (pipes) SetDeadline(time.Time) error      { return nil }
func (pipes) SetReadDeadline(time.Time) error  { return nil }
func (pipes) SetWriteDeadline(time.Time) error { return nil }
