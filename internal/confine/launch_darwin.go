package confine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"foundry/internal/confine/files"
	"foundry/internal/confine/jail"
	"foundry/internal/confine/job"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/hostprogram"
	"foundry/internal/run"
	"foundry/internal/safefs"
	"foundry/network/relay"
)

const (
	seatbeltHint = "Seatbelt can't be nested: run foundry outside any other sandbox, or use `foundry new`"
	logTimeout   = 5 * time.Second
)

// run confines the attempt with Seatbelt. The relay is in this process, on the host's loopback.
func (l launch) run(ctx context.Context) (outcome run.Result, err error) {
	g, err := l.gateway()
	if err != nil {
		return outcome, err
	}
	ours, theirs := net.Pipe()
	// Its end shows at the gateway.
	go func() { _ = relay.Serve(theirs, nil) }()
	bound, stop, err := g.Start(ctx, ours)
	if err != nil {
		return outcome, err
	}
	defer stop()
	address, err := netip.ParseAddrPort(bound.Proxy)
	if err != nil {
		return outcome, err
	}
	served, forwarded, err := splitPorts(l.options.Ports)
	if err != nil {
		return outcome, err
	}
	forwards, err := l.forward(g, forwarded)
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, forwards.close()) }()
	// Below the usual temp folder, a socket's path would be too long.
	temp, err := resolved(os.MkdirTemp("/tmp", "foundry-run-"))
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, safefs.RemoveAll(temp)) }()
	for _, cache := range l.tempCaches() {
		if err := os.Symlink(cache, filepath.Join(temp, filepath.Base(cache))); err != nil {
			return outcome, err
		}
	}
	l.layout.Regions = append(slices.Clip(l.layout.Regions), files.Region{Path: temp, Access: files.Write, Dir: true})

	tag, began := "foundry-"+rand.Text(), time.Now()
	profile := jail.Seatbelt(l.layout, jail.SeatbeltOptions{
		Bans: l.bans(), ProxyPort: address.Port(), AllowTrustd: l.Config.Seatbelt.AllowTrustd, Tag: tag,
		Ports: served, Sockets: l.options.UnixSockets, Temp: temp,
	})
	args := []string{"/usr/bin/sandbox-exec", "-p", profile, l.binary, job.Argument}
	started, err := job.Start(job.Wrapper{Args: args}, l.Dir, l.streams())
	if err != nil {
		return outcome, fault.New(CodeUnavailable, "start sandbox-exec: %w", err).Hint(seatbeltHint)
	}
	outcome.ExitCode, err = l.runCommand(ctx, started, g, bound.Proxy, temp)
	ended := started.End()
	if setup, ok := errors.AsType[*job.SetupError](ended); ok && err != nil && ctx.Err() == nil {
		return outcome, fault.New(CodeUnavailable, "Seatbelt can't confine the command: %w", setup).Hint(seatbeltHint)
	}
	if outcome.ExitCode != 0 {
		outcome.Denials = l.logged(ctx, tag, began)
	}
	return outcome, errors.Join(err, ended)
}

// splitPorts returns the ports on which the command may serve, and those that need forwarding. Its loopback
// is the host's, so each has to be free: the command could otherwise reach the server that holds it.
func splitPorts(ports []gatewayd.Port) (served []uint16, forwarded []gatewayd.Port, err error) {
	for _, port := range ports {
		// On macOS, listening on one address succeeds although another program listens on all.
		address := fmt.Sprint("localhost:", port.Sandbox)
		if server, err := net.DialTimeout("tcp", address, time.Second); err == nil {
			relay.Hangup(server)
			return nil, nil, fault.New(fault.Gateway, "can't forward port %d: it is already in use", port.Sandbox).
				Hint("on macOS the command serves on the host's own ports, so have it use another")
		}
		if served = append(served, port.Sandbox); port.Host != port.Sandbox {
			forwarded = append(forwarded, port)
		}
	}
	return served, forwarded, nil
}

// logged asks the system's log what was refused. That is slow, so only a failure is worth it.
func (l launch) logged(ctx context.Context, tag string, since time.Time) (denials []run.Denial) {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	output, err := hostprogram.Command(ctx, os.Environ(), "/usr/bin/log", "show",
		"--style", "ndjson", "--start", since.Format(time.DateTime),
		"--predicate", fmt.Sprintf("eventMessage CONTAINS %q", tag)).Output()
	if err != nil {
		l.report.Warn("the system's log can't be read for refusals: %v", err)
	}
	for _, violation := range jail.ParseLog(output, tag) {
		denial := run.Denial{
			Kind: run.FileDenial, Path: violation.Target, Reason: run.ReasonNoPermission,
			Message: "Seatbelt refused " + violation.Operation,
		}
		if strings.HasPrefix(violation.Operation, "network") {
			denial.Kind, denial.Host, denial.Path = run.NetworkDenial, violation.Target, ""
		} else if strings.HasPrefix(violation.Operation, "file-write") {
			denial.Reason = run.ReasonReadOnly
		}
		denials = append(denials, denial)
	}
	return denials
}
