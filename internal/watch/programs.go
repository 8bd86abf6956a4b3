package watch

import (
	"context"
	"encoding/json"
	"net/http"
	"path"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/plan"
	"foundry/internal/progress"
	"foundry/internal/record"
)

// retryAfter is how long a fetch's result answers further requests, so that a loop burdens no registry, nor the host.
const retryAfter = 30 * time.Second

type fetchFunc func(ctx context.Context, name string, report progress.Reporter) error

// programServer fetches the programs that foundry adds to an image, as the sandbox asks for them by name. A fetch
// outlives its request: an agent gives its commands a few seconds, and would otherwise never get a large program.
type programServer struct {
	fetch fetchFunc

	ctx     context.Context
	cancel  context.CancelFunc
	working sync.WaitGroup

	mu      sync.Mutex
	fetches map[string]*programFetch
}

// programFetch is guarded by its server's lock.
type programFetch struct {
	// lasting has all events but the details, of which only the newest counts.
	lasting []guest.FetchEvent
	detail  guest.FetchEvent
	// changed is closed and replaced at each event.
	changed chan struct{}
	// staleAt is zero until the fetch has ended.
	staleAt time.Time
}

func newProgramServer(ctx context.Context, fetch fetchFunc) *programServer {
	s := &programServer{fetch: fetch, fetches: map[string]*programFetch{}}
	s.ctx, s.cancel = context.WithCancel(ctx)
	return s
}

// fetchFor returns what fetches a program for the sandbox, as its record is by then.
func fetchFor(box *record.Sandbox) fetchFunc {
	return func(ctx context.Context, name string, report progress.Reporter) error {
		defer debug.FreeOSMemory()
		own := box.Host
		host := &record.Host{
			Home: own.Home, Driver: own.Driver, Getenv: own.Getenv, Programs: own.Programs, Report: report,
		}
		now, err := host.Read(box.Name)
		if err != nil {
			return err
		}
		if now.Damage != nil {
			return now.Damage
		}
		return plan.FetchProgram(ctx, now, name)
	}
}

// endWith is a task of the gateway. It gives the fetches the time to remove their containers.
func (s *programServer) endWith(ctx context.Context) error {
	<-ctx.Done()
	s.mu.Lock()
	s.cancel()
	s.mu.Unlock()
	s.working.Wait()
	return nil
}

func (s *programServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := path.Base(r.URL.Path)
	if r.Method != http.MethodPost || !slices.Contains(guest.AddedPrograms, name) || s.ctx.Err() != nil {
		http.Error(w, "foundry: no such program can be fetched", http.StatusNotFound)
		return
	}
	fetch, sent := s.join(name)
	for {
		s.mu.Lock()
		events, changed, ended := slices.Clone(fetch.lasting[sent:]), fetch.changed, !fetch.staleAt.IsZero()
		if sent += len(events); fetch.detail.Text != "" {
			events = append(events, fetch.detail)
		}
		s.mu.Unlock()
		for _, event := range events {
			if json.NewEncoder(w).Encode(event) != nil {
				return
			}
		}
		if ended || http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}

// join begins a fetch unless one is under way or has just ended. skip counts the events that are of no more interest.
func (s *programServer) join(name string) (fetch *programFetch, skip int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch fetch = s.fetches[name]; {
	case fetch != nil && fetch.staleAt.IsZero():
		return fetch, 0
	case fetch != nil && time.Now().Before(fetch.staleAt):
		return fetch, len(fetch.lasting) - 1
	}
	fetch = &programFetch{changed: make(chan struct{})}
	s.fetches[name] = fetch
	s.working.Go(func() {
		err := s.fetch(s.ctx, name, func(event progress.Event) {
			s.add(fetch, guest.FetchEvent{Kind: fetchKinds[event.Kind], Text: event.Text}, time.Time{})
		})
		end := guest.FetchEvent{Kind: guest.FetchDone}
		if err != nil {
			end = guest.FetchEvent{Kind: guest.FetchFailed, Text: err.Error()}
		}
		if hint := fault.HintOf(err); hint != "" {
			end.Text += "; " + hint
		}
		s.add(fetch, end, time.Now().Add(retryAfter))
	})
	return fetch, 0
}

var fetchKinds = map[progress.Kind]guest.FetchKind{
	progress.Detail: guest.FetchDetail, progress.Step: guest.FetchStep,
	progress.Note: guest.FetchWarning, progress.Warning: guest.FetchWarning,
}

func (s *programServer) add(fetch *programFetch, event guest.FetchEvent, staleAt time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !fetch.staleAt.IsZero() {
		return
	}
	if fetch.detail, fetch.staleAt = event, staleAt; event.Kind != guest.FetchDetail {
		fetch.lasting, fetch.detail = append(fetch.lasting, event), guest.FetchEvent{}
	}
	close(fetch.changed)
	fetch.changed = make(chan struct{})
}
