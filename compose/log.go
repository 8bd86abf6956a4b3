package compose

import (
	"log/slog"
	"net/http"
	"time"
)

// loggedTransport tells slog of each call to the engine. Queries and bodies stay out.
type loggedTransport struct{ http.RoundTripper }

func (t loggedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	began := time.Now()
	response, err := t.RoundTripper.RoundTrip(request)
	outcome := slog.Any("error", err)
	if err == nil {
		outcome = slog.Int("status", response.StatusCode)
	}
	slog.Debug("docker", "call", request.Method+" "+request.URL.Path, outcome, "took", time.Since(began).Round(time.Millisecond))
	return response, err
}
