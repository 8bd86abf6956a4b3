package gateway

import (
	"context"
	"io"
	"net/http"
	"time"

	"foundry/internal/audit"
	"foundry/internal/fault"
)

// SignHook signs a commit or a tag of the sandbox's, and describes it. It refuses anything else with a fault.Refused.
type SignHook func(ctx context.Context, payload []byte) (signature []byte, what string, err error)

const (
	// SignURL is where a sandbox posts what it wants signed.
	SignURL  = "http://" + ownHost + signPath
	signPath = "/sign"

	maxSignedSize = 1 << 20
	signTimeout   = time.Minute
)

// serveSign makes one signature at a time. So a sandbox keeps one program busy on the host, and can't outrun the audit
// log, which takes every signature.
func (g *Gateway) serveSign(w http.ResponseWriter, r *http.Request) {
	event := audit.Event{Kind: audit.Sign, Host: ownHost}
	signature, err := g.sign(w, r, &event)
	if err != nil {
		refused := forbidden("sign", "not signed: %.1000s", err.Error())
		if fault.CodeOf(err) != fault.Refused {
			refused.reason, refused.status = "sign_failed", http.StatusBadGateway
		}
		g.recorder.refuse(event, refused).write(w)
		return
	}
	g.config.Audit(event)
	w.Header().Set("Content-Type", "text/plain")
	if _, err := w.Write(signature); err != nil {
		g.config.Log.Printf("send a signature: %v", err)
	}
}

func (g *Gateway) sign(w http.ResponseWriter, r *http.Request, event *audit.Event) (signature []byte, err error) {
	if g.config.Sign == nil {
		return nil, fault.New(fault.Refused, "this sandbox was made without git.sign")
	}
	ctx, cancel := context.WithTimeout(r.Context(), signTimeout)
	defer cancel()
	select {
	case g.signing <- struct{}{}:
		defer func() { <-g.signing }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if err := http.NewResponseController(w).SetReadDeadline(time.Now().Add(signTimeout)); err != nil {
		return nil, err
	}
	payload, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxSignedSize))
	if err != nil {
		return nil, fault.New(fault.Refused, "read a commit or tag of at most %d MiB: %w", maxSignedSize>>20, err)
	}
	signature, event.Detail, err = g.config.Sign(ctx, payload)
	return signature, err
}
