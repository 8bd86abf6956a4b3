package gatewayd

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"path/filepath"
	"slices"

	"foundry/internal/fault"
	"foundry/network/gateway"
	"foundry/network/relay"
	"foundry/state"
)

const (
	// PortsFile holds a sandbox's forwarded ports.
	PortsFile    = "ports.json"
	portsVersion = 1
)

// Port leads from a port of the host's loopback to one of the sandbox's.
type Port struct {
	Host    uint16 `json:"host"`
	Sandbox uint16 `json:"sandbox"`
	// Error says why a stored port could not be opened when the gateway started.
	Error string `json:"error,omitempty"`
}

type storedPorts struct {
	Version int    `json:"version"`
	Ports   []Port `json:"ports"`
}

// AddPort forwards a port from now on, also after a restart, and returns it.
// A Host of 0 picks a free one. Like RemovePort it also works on a stopped
// sandbox, which the caller keeps from starting meanwhile.
func AddPort(ctx context.Context, dir string, port Port) (Port, error) {
	opened, err := call[Port](ctx, dir, "add-port", port)
	if errors.Is(err, ErrNotRunning) {
		return storePort(dir, port)
	}
	return opened, err
}

// RemovePort stops forwarding a port of the host. Its open connections go on.
func RemovePort(ctx context.Context, dir string, host uint16) error {
	_, err := call[struct{}](ctx, dir, "remove-port", host)
	if errors.Is(err, ErrNotRunning) {
		return forgetPort(dir, host)
	}
	return err
}

// ReadPorts lists the forwarded ports, also of a stopped sandbox.
func ReadPorts(dir string) ([]Port, error) {
	stored, err := state.ReadJSON[storedPorts](filepath.Join(dir, PortsFile), portsVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return stored.Ports, err
}

type forward struct {
	Port
	// listener is nil if the port has an Error.
	listener net.Listener
}

// restorePorts doesn't let a port that something else has taken cost the sandbox its network.
func (d *daemon) restorePorts() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	ports, err := ReadPorts(d.dir)
	if err != nil || len(ports) == 0 {
		return err
	}
	var forwards []forward
	for _, port := range ports {
		opened, err := d.open(port)
		if err != nil {
			d.log.Print(err)
			opened = forward{Port: Port{port.Host, port.Sandbox, err.Error()}}
		}
		forwards = append(forwards, opened)
	}
	return d.saveForwards(forwards)
}

func (d *daemon) addPort(port Port) (Port, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if port.Sandbox == 0 {
		return Port{}, errors.New("the sandbox's port can't be 0")
	}
	if at := slices.IndexFunc(d.forwards, func(f forward) bool { return f.Host == port.Host && f.listener != nil }); at >= 0 {
		return port, checkSameTarget(d.forwards[at].Port, port)
	}
	opened, err := d.open(port)
	if err != nil {
		return Port{}, err
	}
	if err := d.saveForwards(append(d.forwardsBut(opened.Host), opened)); err != nil {
		return Port{}, errors.Join(err, opened.listener.Close())
	}
	return opened.Port, nil
}

func (d *daemon) removePort(host uint16) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	at := slices.IndexFunc(d.forwards, func(f forward) bool { return f.Host == host })
	if at < 0 {
		return fault.New(fault.NotFound, "port %d is not forwarded", host)
	}
	listener := d.forwards[at].listener
	if err := d.saveForwards(d.forwardsBut(host)); err != nil || listener == nil {
		return err
	}
	return listener.Close()
}

func (d *daemon) forwardsBut(host uint16) []forward {
	return slices.DeleteFunc(slices.Clone(d.forwards), func(f forward) bool { return f.Host == host })
}

func (d *daemon) saveForwards(forwards []forward) error {
	var ports []Port
	for _, f := range forwards {
		ports = append(ports, f.Port)
	}
	if err := writePorts(d.dir, ports); err != nil {
		return err
	}
	d.forwards = forwards
	return nil
}

func (d *daemon) open(port Port) (forward, error) {
	listener, host, err := listenOnHost(port.Host)
	if err != nil {
		return forward{}, err
	}
	go d.serveForward(listener, port.Sandbox)
	return forward{Port{Host: host, Sandbox: port.Sandbox}, listener}, nil
}

func (d *daemon) retrying(listener net.Listener) net.Listener {
	return relay.Retrying(listener, func(err error) {
		d.log.Printf("clients of %s have to wait: %v", listener.Addr(), err)
	})
}

func (d *daemon) serveForward(listener net.Listener, port uint16) {
	slots := make(chan struct{}, gateway.MaxConnections)
	listener = d.retrying(listener)
	for {
		slots <- struct{}{}
		outside, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { <-slots }()
			defer relay.Hangup(outside)
			// Where nothing listens yet, the client sees its connection close.
			if inside, err := d.gateway.DialSandbox(port); err == nil {
				relay.Join(outside, inside)
			}
		}()
	}
}
