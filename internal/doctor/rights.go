package doctor

import (
	"context"
	"fmt"
	"strings"

	"foundry/internal/backend"
)

// endpoint is that of the engine which is examined, or zero if there is none.
func (m *machine) endpoint() backend.Endpoint {
	if m.box != nil {
		return m.box.Docker.Endpoint
	}
	at, _ := m.host.Driver.Find(m.host.Getenv) // The check of the engine reports a failure.
	return at
}

// rights doesn't wait for the check of the engine, which a missing right may have failed.
func (m *machine) rights(ctx context.Context) Check {
	at := m.endpoint()
	engine, err := m.host.EngineAt(ctx, at)
	var checker backend.RightsChecker
	if err == nil {
		checker, err = backend.As[backend.RightsChecker](engine)
	}
	var missing []string
	if err == nil {
		missing, err = checker.MissingRights(ctx)
	}
	if err == nil && len(missing) > 0 {
		err = fmt.Errorf("in the namespace %s you may not %s", at.Cluster.Namespace, strings.Join(missing, ", "))
	}
	return ok("you have all that foundry needs in the namespace %s", at.Cluster.Namespace).
		unless(err, "ask the cluster's administrator for the Role in docs/kubernetes.md")
}
