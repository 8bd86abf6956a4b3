package gateway

import (
	"context"
	"net/http"

	"foundry/internal/audit"
)

type pushLogKey struct{}

// serveGit hands a request to the git hook, with the means to call RecordPush.
func (g *Gateway) serveGit(w http.ResponseWriter, r *http.Request, request audit.Event) {
	record := func(event audit.Event) {
		event.Kind, event.Host, event.Port, event.Path = audit.Push, request.Host, request.Port, request.Path
		if event.Denied {
			g.recorder.record(event, forbidden(event.Reason, "%s", event.Detail))
		} else {
			// No flood may hide a push, and each one costs its sender a round trip to the remote.
			g.config.Audit(event)
		}
	}
	g.recorder.allowed(request)
	g.config.Git.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), pushLogKey{}, record)))
}

// RecordPush audits what became of a push. ctx is that of a request to a GitHook.
func RecordPush(ctx context.Context, event audit.Event) {
	if record, ok := ctx.Value(pushLogKey{}).(func(audit.Event)); ok {
		record(event)
	}
}
