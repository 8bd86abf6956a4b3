package watch

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"foundry/internal/progress"
	"foundry/worktree/worktreetest"
)

// servePrograms returns what makes a request of a programServer, and how often that has called fetch.
func servePrograms(t *testing.T, fetch fetchFunc) (ask func(method, name string) io.ReadCloser, calls *atomic.Int32) {
	calls = new(atomic.Int32)
	programs := newProgramServer(t.Context(), func(ctx context.Context, name string, report progress.Reporter) error {
		calls.Add(1)
		report.Step("Fetching %s", name)
		return fetch(ctx, name, report)
	})
	server := httptest.NewServer(programs)
	t.Cleanup(func() {
		worktreetest.NoError(t, programs.endWith(t.Context()))
		server.Close()
	})
	return func(method, name string) io.ReadCloser {
		request, err := http.NewRequest(method, server.URL+"/programs/"+name, nil)
		worktreetest.NoError(t, err)
		response, err := server.Client().Do(request) //nolint:bodyclose // The caller does.
		worktreetest.NoError(t, err)
		return response.Body
	}, calls
}

func wantBody(t *testing.T, body io.ReadCloser, want ...string) {
	t.Helper()
	defer body.Close()
	got, err := io.ReadAll(body)
	worktreetest.NoError(t, err)
	if string(got) != strings.Join(want, "\n")+"\n" {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAFetchOutlivesItsRequestAndServesTheNext(t *testing.T) {
	finish := make(chan struct{})
	ask, calls := servePrograms(t, func(ctx context.Context, _ string, _ progress.Reporter) error {
		<-finish
		return ctx.Err()
	})
	first := ask(http.MethodPost, "gh")
	bufio.NewScanner(first).Scan()
	worktreetest.NoError(t, first.Close())
	second := ask(http.MethodPost, "gh")
	close(finish)
	wantBody(t, second, `{"kind":"step","text":"Fetching gh"}`, `{"kind":"done"}`)
	wantBody(t, ask(http.MethodPost, "gh"), `{"kind":"done"}`)
	if calls.Load() != 1 {
		t.Errorf("it was fetched %d times", calls.Load())
	}
}

func TestASandboxChoosesOnlyAmongTheAddedProgramsAndCannotRepeatAFailure(t *testing.T) {
	ask, calls := servePrograms(t, func(context.Context, string, progress.Reporter) error { return errors.New("down") })
	for _, name := range []string{"left-pad", "claude@1.0.0", "node", ""} {
		wantBody(t, ask(http.MethodPost, name), "foundry: no such program can be fetched")
	}
	wantBody(t, ask(http.MethodGet, "claude"), "foundry: no such program can be fetched")
	const failed = `{"kind":"failed","text":"down"}`
	wantBody(t, ask(http.MethodPost, "claude"), `{"kind":"step","text":"Fetching claude"}`, failed)
	wantBody(t, ask(http.MethodPost, "claude"), failed)
	if calls.Load() != 1 {
		t.Errorf("it was fetched %d times", calls.Load())
	}
}
