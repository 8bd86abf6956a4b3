package gatewayd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"

	"golang.org/x/time/rate"

	"foundry/internal/audit"
	"foundry/internal/timing"
	"foundry/network"
	"foundry/network/gateway"
	"foundry/network/relay"
	"foundry/worktree/push"
)

var (
	errNoPod   = errors.New("the gateway's pod can't be reached just now")
	errNoRelay = errors.New("the gateway has no relay")
)

// answer serves the calls of commands. Those that it doesn't know go to the pod.
func (l *link) answer(mux calls) {
	handleStream(mux, "status", func(ctx context.Context, _ none, send func(Status) error) error {
		status := Status{PID: os.Getpid()}
		if pod := l.pod.Load(); pod != nil {
			// The link's own loop meets the same failure, and logs it.
			n, err := l.catchUp(ctx, *pod)
			status.Connected = err == nil && n.Connected
		}
		if status.Activity = l.last(); !status.Connected {
			status.Waiting = nil
		}
		return send(status)
	})
	handleStream(mux, "reload", func(ctx context.Context, _ none, send func(none) error) error {
		if err := l.sendRules(ctx); err != nil {
			return fmt.Errorf("the change is stored, but is not in force yet: %w", err)
		}
		return send(none{})
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		// An empty answer has a watcher come back, where an error would end its watch of all sandboxes.
		if err := l.pod.Load().forward("", w, r); err != nil && r.URL.Path != controlPath("watch") {
			http.Error(w, fmt.Sprint(errNoPod, ": ", err), http.StatusServiceUnavailable)
		}
	})
}

func (l *link) sendRules(ctx context.Context) error {
	l.sending.Lock()
	defer l.sending.Unlock()
	pod := l.pod.Load()
	if pod == nil {
		return errNoPod
	}
	rules, err := ReadRules(l.dir)
	if err != nil {
		return err
	}
	return tell(ctx, *pod, "rules", rules)
}

// sharePushes lets each side know which branches the other has pushed, so that both take them for the sandbox's own.
func (l *link) sharePushes(ctx context.Context, pod peer) {
	share := func() error {
		origin := l.hooks.Remote.Origin()
		ours, err := origin.Pushes()
		if err != nil {
			return err
		}
		theirs, err := ask[push.Pushes](ctx, pod, "pushes", ours)
		if err != nil {
			return err
		}
		return origin.Adopt(ctx, theirs)
	}
	for failing := false; ; {
		err := share()
		if timing.Sleep(ctx, 2*syncInterval) != nil {
			return
		}
		if err != nil && !failing {
			l.log.Printf("share the record of pushes: %v", err)
		}
		failing = err != nil
	}
}

// hookCalls serves the pod what needs the user's machine.
func (l *link) hookCalls() http.Handler {
	mux := calls{http.NewServeMux(), l.log}
	handleStream(mux, "unattended", func(ctx context.Context, from uint16, send func(bool) error) error {
		return send(l.hooks.Unattended != nil && l.hooks.Unattended(ctx, from))
	})
	refusals := rate.NewLimiter(gateway.EventsPerSecond, gateway.EventBurst)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch hook := r.Header.Get(hookHeader); {
		case hook == gitHook && l.hooks.Git != nil:
			l.serveGit(w, r, refusals)
		case hook == programsHook && l.hooks.Programs != nil:
			l.hooks.Programs.ServeHTTP(w, r)
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

// serveGit writes pushes to the audit log itself, since the pod may never hear how one has ended.
func (l *link) serveGit(w http.ResponseWriter, r *http.Request, refusals *rate.Limiter) {
	host, err := network.ParseTarget(r.Host, 443)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.URL.Scheme, r.URL.Host = "https", r.Host
	l.hooks.Git.ServeHTTP(w, r.WithContext(gateway.WithPushLog(r.Context(), func(event audit.Event) {
		event.Kind, event.Host, event.Port, event.Path = audit.Push, host.Host, host.Port, r.URL.EscapedPath()
		if event.Denied && !refusals.Allow() {
			return
		}
		if err := audit.Append(l.dir, event); err != nil {
			l.log.Printf("write the audit log: %v", err)
		}
	})))
}

// DialGuest implements server.
func (l *link) DialGuest() (*relay.Conn, error) {
	mux := l.relay.Load()
	if mux == nil {
		return nil, errNoRelay
	}
	return mux.OpenGuest()
}

// DialSandbox implements server.
func (l *link) DialSandbox(port uint16) (net.Conn, error) {
	mux := l.relay.Load()
	if mux == nil {
		return nil, errNoRelay
	}
	conn, _, err := mux.Ask(relay.Request{Op: relay.Dial, Network: "tcp", Address: fmt.Sprint("localhost:", port)})
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// Close implements server. The gateway works on.
func (*link) Close() {}
