package gatewayd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"time"

	"foundry/credentials"
	"foundry/internal/audit"
	"foundry/internal/timing"
	"foundry/network"
	"foundry/network/gateway"
	"foundry/network/relay"
)

// ErrStopped is what Hooks.Connect returns when the engine says that the
// container isn't running. An engine that doesn't answer is another error.
var ErrStopped = errors.New("the sandbox's container is not running")

const (
	maxLogSize = 512 << 10
	// folderPoll is the only timer of an idle gateway. Watching the folder
	// instead would use up the 128 inotify instances that a user has.
	folderPoll = 3 * time.Second
	taskGrace  = 2 * time.Second
)

// Hooks tie the gateway to its sandbox.
type Hooks struct {
	// Connect starts a relay, and returns its stdin and stdout, without its stderr.
	// Closing the stream must end a Read on it.
	// ctx lasts as long as the stream is used. Until a relay has been ready,
	// ErrStopped means "not yet". After that it ends the process.
	Connect func(ctx context.Context) (io.ReadWriteCloser, error)
	// These four are optional.
	Git        gateway.GitHook
	Sign       gateway.SignHook
	Programs   http.Handler
	Unattended func(ctx context.Context, from uint16) bool
	// Tasks start once the relay is first ready, and should end when ctx does.
	// One that fails is logged, and not run again.
	Tasks []func(ctx context.Context) error
	// Remote, if set, makes the process the link to a gateway in a pod.
	Remote *Remote
}

// server is what a daemon runs: a gateway, or the link to one.
type server interface {
	Serve(ctx context.Context, stream io.ReadWriteCloser, ready func(gateway.Addresses)) error
	DialGuest() (*relay.Conn, error)
	sandboxDialer
	Usage() gateway.Usage
	Refusals() []gateway.Refusal
	Close()
}

// daemon is the gateway process.
type daemon struct {
	dir    string
	lock   fs.FileInfo
	log    *log.Logger
	server server
	// gateway is the server, unless that is a link.
	gateway *gateway.Gateway
	// dirty holds a token while the counters are newer than their file.
	dirty chan struct{}
	ports *forwarder
	// mu orders changes of the rules, and guards temporary, which holds those of TemporaryAllow by id.
	mu        sync.Mutex
	temporary map[string][]network.Rule
}

// Main is the gateway's side of Start. It returns when the container has stopped,
// the sandbox's folder is gone, ctx ends or Stop is called. The process must then
// exit, as only that frees its lock. Start no other program before calling it.
func Main(ctx context.Context, hooks Hooks) error {
	var stat syscall.Stat_t
	if syscall.Fstat(reportDescriptor, &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFIFO {
		return errors.New("foundry starts the gateway itself; it is not for use by hand")
	}
	syscall.CloseOnExec(lockDescriptor)
	syscall.CloseOnExec(reportDescriptor)
	reporter := os.NewFile(reportDescriptor, "report")
	var once sync.Once
	tell := func(answer report) {
		// A starter that has died needs no report, and the sandbox may still need its gateway.
		once.Do(func() { _ = errors.Join(json.NewEncoder(reporter).Encode(answer), reporter.Close()) })
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()

	d, err := newDaemon(os.Stdin, hooks)
	if err == nil {
		err = d.run(ctx, hooks, func() { tell(report{}) })
	}
	if err != nil {
		tell(report{Error: err.Error()})
		return err
	}
	tell(report{Error: "it was stopped"})
	return nil
}

func newDaemon(input io.Reader, hooks Hooks) (*daemon, error) {
	var given startupConfig
	if err := json.NewDecoder(input).Decode(&given); err != nil {
		return nil, fmt.Errorf("read the start-up config: %w", err)
	}
	if given.Version != controlVersion {
		return nil, errors.New("the foundry binary was replaced while it ran")
	}
	// The user's git helpers may need these.
	for _, entry := range given.Env {
		name, value, _ := strings.Cut(entry, "=")
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	d := &daemon{dir: given.Dir, dirty: make(chan struct{}, 1), temporary: map[string][]network.Rule{}}
	d.log = log.New(logWriter{d}, "", log.LstdFlags|log.LUTC)
	var lockErr error
	d.lock, lockErr = os.Stat(d.path(lockFile))
	ca, caErr := credentials.LoadCA(d.dir)
	stored, usageErr := readUsage(d.dir)
	if err := errors.Join(lockErr, caErr, usageErr); err != nil {
		return nil, err
	}
	if hooks.Remote != nil {
		d.server = &link{
			records: records{dir: d.dir, activity: stored, changed: d.changed},
			ca:      ca, given: given, hooks: hooks, log: d.log,
		}
		return d, nil
	}
	var err error
	d.gateway, err = gateway.New(gateway.Config{
		Settings: given.Settings, Secrets: conceal(given.Secrets), CA: ca, Getenv: os.Getenv,
		Name: filepath.Base(d.dir), Git: hooks.Git, Addresses: given.Addresses, Audit: d.audit, Log: d.log,
		Usage: stored.Usage, Refusals: stored.Refusals, Changed: d.changed, Programs: hooks.Programs, Sign: hooks.Sign,
		Unattended: hooks.Unattended,
	})
	if err != nil {
		return nil, err
	}
	d.server = d.gateway
	// Whoever changes the rules meanwhile finds the lock held, and waits for the socket.
	return d, d.reload()
}

func (d *daemon) run(ctx context.Context, hooks Hooks, ready func()) (err error) {
	d.ports = &forwarder{dir: d.dir, log: d.log, gateway: d.server}
	if err := d.ports.restore(); err != nil {
		return err
	}
	stopControl, err := d.serveControl()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopControl()) }()
	ctx, cancel := context.WithCancel(ctx)
	var tasks, upkeep sync.WaitGroup
	upkeep.Go(func() { d.maintain(ctx); cancel() })
	err = d.stayConnected(ctx, hooks.Connect, sync.OnceFunc(func() {
		ready()
		for _, task := range hooks.Tasks {
			tasks.Go(func() {
				if err := task(ctx); err != nil && ctx.Err() == nil {
					d.log.Printf("a background task failed: %v", err)
				}
			})
		}
	}))
	cancel()
	upkeep.Wait()
	d.server.Close()
	if len(d.dirty) > 0 {
		d.saveUsage()
	}
	finished := make(chan struct{})
	go func() { tasks.Wait(); close(finished) }()
	select {
	case <-finished:
	case <-time.After(taskGrace):
	}
	return err
}

// maintain saves the counters, and gives memory back once traffic has ceased.
// It returns when the folder is gone or ctx ends.
func (d *daemon) maintain(ctx context.Context) {
	for wasBusy := true; timing.Sleep(ctx, folderPoll) == nil && d.ownsFolder(); {
		select {
		case <-d.dirty:
			d.saveUsage()
			wasBusy = true
		default:
			if wasBusy {
				debug.FreeOSMemory()
			}
			wasBusy = false
		}
	}
}

// ownsFolder reports whether the folder is still this gateway's, and not gone or a namesake's.
func (d *daemon) ownsFolder() bool {
	now, err := os.Stat(d.path(lockFile))
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	return os.SameFile(now, d.lock)
}

func (d *daemon) path(name string) string { return filepath.Join(d.dir, name) }

func (d *daemon) audit(event audit.Event) {
	if !d.ownsFolder() {
		return
	}
	if err := audit.Append(d.dir, event); err != nil {
		d.log.Printf("write the audit log: %v", err)
	}
}

type logWriter struct{ daemon *daemon }

func (w logWriter) Write(line []byte) (int, error) {
	if !w.daemon.ownsFolder() {
		return 0, fs.ErrNotExist
	}
	return len(line), audit.AppendRotating(w.daemon.path(LogFile), line, maxLogSize)
}
