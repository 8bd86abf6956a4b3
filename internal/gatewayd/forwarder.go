package gatewayd

import (
	"errors"
	"fmt"
	"log"
	"net"
	"slices"
	"sync"

	"foundry/internal/fault"
	"foundry/network/gateway"
	"foundry/network/relay"
)

// forwarder listens on a running gateway's forwarded ports, and keeps their file up to date.
type forwarder struct {
	dir     string
	log     *log.Logger
	gateway sandboxDialer

	mu       sync.Mutex
	forwards []forward
}

type sandboxDialer interface {
	DialSandbox(port uint16) (net.Conn, error)
}

type forward struct {
	Port
	// listener is nil if the port has an Error.
	listener net.Listener
}

// restore doesn't let a port that something else has taken cost the sandbox its network.
func (f *forwarder) restore() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	ports, err := ReadPorts(f.dir)
	if err != nil || len(ports) == 0 {
		return err
	}
	var forwards []forward
	for _, port := range ports {
		opened, err := f.open(port)
		if err != nil {
			f.log.Print(err)
			opened = forward{Port: Port{port.Host, port.Sandbox, err.Error()}}
		}
		forwards = append(forwards, opened)
	}
	return f.save(forwards)
}

func (f *forwarder) add(port Port) (Port, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if port.Sandbox == 0 {
		return Port{}, errors.New("the sandbox's port can't be 0")
	}
	if at := f.index(port.Host); at >= 0 && f.forwards[at].listener != nil {
		return port, checkSameTarget(f.forwards[at].Port, port)
	}
	opened, err := f.open(port)
	if err != nil {
		return Port{}, err
	}
	if err := f.save(append(f.without(opened.Host), opened)); err != nil {
		return Port{}, errors.Join(err, opened.listener.Close())
	}
	return opened.Port, nil
}

func (f *forwarder) remove(host uint16) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	at := f.index(host)
	if at < 0 {
		return fault.New(fault.NotFound, "port %d is not forwarded", host)
	}
	listener := f.forwards[at].listener
	if err := f.save(f.without(host)); err != nil || listener == nil {
		return err
	}
	return listener.Close()
}

func (f *forwarder) index(host uint16) int {
	return slices.IndexFunc(f.forwards, func(one forward) bool { return one.Host == host })
}

func (f *forwarder) without(host uint16) []forward {
	return slices.DeleteFunc(slices.Clone(f.forwards), func(one forward) bool { return one.Host == host })
}

func (f *forwarder) save(forwards []forward) error {
	var ports []Port
	for _, one := range forwards {
		ports = append(ports, one.Port)
	}
	if err := writePorts(f.dir, ports); err != nil {
		return err
	}
	f.forwards = forwards
	return nil
}

func (f *forwarder) open(port Port) (forward, error) {
	listener, host, err := listenOnHost(port.Host)
	if err != nil {
		return forward{}, err
	}
	go f.serve(listener, port.Sandbox)
	return forward{Port{Host: host, Sandbox: port.Sandbox}, listener}, nil
}

// Forward leads a port of the host to g's sandbox until the listener is closed, and stores nothing.
func Forward(g *gateway.Gateway, port Port, logger *log.Logger) (Port, net.Listener, error) {
	opened, err := (&forwarder{log: logger, gateway: g}).open(port)
	return opened.Port, opened.listener, err
}

func retrying(listener net.Listener, logger *log.Logger) net.Listener {
	return relay.Retrying(listener, func(err error) {
		logger.Printf("clients of %s have to wait: %v", listener.Addr(), err)
	})
}

func (f *forwarder) serve(listener net.Listener, port uint16) {
	slots := make(chan struct{}, gateway.MaxConnections)
	listener = retrying(listener, f.log)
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
			if inside, err := f.gateway.DialSandbox(port); err == nil {
				relay.Join(outside, inside)
			}
		}()
	}
}

func listenOnHost(port uint16) (listener net.Listener, bound uint16, err error) {
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
	if err != nil {
		return nil, 0, fmt.Errorf("can't forward port %d: %w", port, err)
	}
	return tcp, tcp.Addr().(*net.TCPAddr).AddrPort().Port(), nil
}
