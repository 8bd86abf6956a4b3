package compose

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"foundry/internal/backend"
	"foundry/internal/fault"
)

func TestEveryCallToTheEngineIsBounded(t *testing.T) {
	thaw := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Api-Version", oldestAPI)
		if strings.Contains(r.URL.Path, "/frozen/") {
			<-thaw
		}
		if strings.HasSuffix(r.URL.Path, "/thawed/exec") {
			fmt.Fprint(rw, `{"Id": "frozen"}`)
			return
		}
		fmt.Fprintf(rw, `{"Id": %q}`, strings.Repeat("x", 1000))
	}))
	defer server.Close()
	defer close(thaw)
	opened, err := Driver{}.Open(t.Context(), backend.Endpoint{Host: "tcp://" + server.Listener.Addr().String()}, nil)
	if err != nil {
		t.Fatal(err)
	}
	engine := opened.(*Docker)
	if _, err := engine.ImageID(t.Context(), "fine"); err != nil {
		t.Errorf("within the limits: %v", err)
	}
	_, err = engine.ImageID(withLimits(t.Context(), limits{time.Minute, 100}), "fine")
	if !strings.Contains(fmt.Sprint(err), "larger") {
		t.Errorf("a long reply gave %v", err)
	}

	errInterrupted := errors.New("interrupted")
	interrupted, interrupt := context.WithCancelCause(t.Context())
	interrupt(errInterrupted)
	for name, call := range map[string]func(context.Context) error{
		"a question": func(ctx context.Context) error { _, err := engine.Inspect(ctx, "frozen"); return err },
		"a change":   func(ctx context.Context) error { return engine.Stop(ctx, "frozen", 0) },
		"a stream": func(ctx context.Context) error {
			_, err := engine.Connect(ctx, "thawed", backend.Target{})
			return err
		},
	} {
		if err := call(withLimits(t.Context(), limits{time.Millisecond, 100})); fault.CodeOf(err) != fault.Engine {
			t.Errorf("%s that gets no answer gave %v", name, err)
		}
		if err := call(interrupted); !errors.Is(err, errInterrupted) || fault.CodeOf(err) == fault.Engine {
			t.Errorf("%s after Ctrl-C gave %v", name, err)
		}
		rollback := context.WithoutCancel(backend.GiveUpAfter(interrupted, interrupted, time.Millisecond))
		if err := call(rollback); !strings.Contains(fmt.Sprint(err), "gave up after 1ms") {
			t.Errorf("%s in a rollback gave %v", name, err)
		}
	}
}
