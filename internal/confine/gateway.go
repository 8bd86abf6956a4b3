package confine

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"foundry/credentials"
	"foundry/internal/agents"
	"foundry/internal/audit"
	"foundry/internal/run"
	"foundry/network/gateway"
	"foundry/state"
)

// runGateway is one attempt's gateway, and the environment that leads to it.
type runGateway struct {
	*gateway.Gateway
	grants []credentials.Grant
	// env is the command's, but for what depends on the gateway's address.
	env variables
	// dropped names the user's variables that look secret.
	dropped []string

	auditFailure sync.Once
	auditErr     error
}

// newGateway also prepares the agents' home, which holds the placeholders.
func (c *Executor) newGateway(
	ctx context.Context, ca *credentials.CA, attempt run.Attempt, store lasting,
) (*runGateway, error) {
	settings, err := c.gatewaySettings(attempt.Allowed)
	if err != nil {
		return nil, err
	}
	g := &runGateway{}
	if g.env, err = c.addRegistries(ctx, &settings); err != nil {
		return nil, err
	}
	if g.grants, err = c.grants(settings); err != nil {
		return nil, err
	}
	var secrets credentials.Secrets
	if g.grants, secrets, err = credentials.Available(ctx, g.grants, os.Getenv, c.report); err != nil {
		return nil, err
	}
	known := credentials.Known(secrets, os.Getenv)
	maps.Copy(g.env, withoutSecrets(os.Environ(), known))
	g.dropped = g.env.dropped(os.Environ())
	if given := c.options.Settings; given != nil {
		maps.DeleteFunc(g.env, func(name, _ string) bool { return slices.Contains(given.DropEnv, name) })
	}
	for _, grant := range g.grants {
		// The gateway sends the provider's requests there.
		maps.DeleteFunc(g.env, func(name, value string) bool {
			return grant.BaseURL != "" && strings.HasSuffix(name, "_BASE_URL") &&
				strings.TrimSuffix(value, "/") == grant.BaseURL
		})
	}
	settings.Grants = g.grants
	setup := agents.Setup{Grants: g.grants, Secrets: known}
	placeholders := gateway.Environment("", g.grants)
	for _, set := range []map[string]string{g.env, c.Config.Env, c.options.Variables, placeholders} {
		setup.Variables = slices.AppendSeq(setup.Variables, maps.Keys(set))
	}
	if setup.Policy, err = settings.Policy(nil, nil); err != nil {
		return nil, err
	}
	if g.grants, err = c.prepareAgents(ctx, store, attempt.Args, setup); err != nil {
		return nil, fmt.Errorf("prepare the agents' home: %w", err)
	}
	settings.Grants = g.grants
	// The command's loopback is its own on Linux, and the host's on macOS.
	addresses := gateway.Addresses{DNS: gateway.NoDNS}
	if runtime.GOOS == "darwin" {
		addresses.Proxy = "127.0.0.1:0"
	}
	g.Gateway, err = gateway.New(gateway.Config{
		Settings: settings, Secrets: secrets, CA: ca, Getenv: os.Getenv, Addresses: addresses,
		ProxyOnly: runtime.GOOS == "darwin", AllowCommand: "foundry run --allow",
		Audit: func(event audit.Event) {
			if err := audit.Append(RecordDir(c.home), event); err != nil {
				g.auditFailure.Do(func() { g.auditErr = fmt.Errorf("write the audit log: %w", err) })
			}
		},
	})
	return g, err
}

// setProxyVariables sets the variables that lead to the proxy, and the placeholders.
func (g *runGateway) setProxyVariables(bundle, proxy string) {
	for name, value := range gateway.Environment(bundle, g.grants) {
		g.env[name] = strings.Replace(value, gateway.ProxyAddress, proxy, 1)
		if runtime.GOOS == "darwin" && strings.EqualFold(name, "NO_PROXY") {
			g.env[name] = ""
		}
	}
	// Yarn 2 and later read only their own.
	g.env["YARN_HTTPS_PROXY"] = g.env["HTTPS_PROXY"]
}

func (g *runGateway) close() error {
	g.Close()
	g.auditFailure.Do(func() {})
	return g.auditErr
}

// bundleLife is how soon a change to the system's roots reaches confined commands.
const bundleLife = time.Hour

// sharedCA returns the CA that confined commands share, and the path of the bundle that they trust.
func sharedCA(ctx context.Context, home state.Home) (ca *credentials.CA, bundle string, err error) {
	if ca, err = credentials.LoadCA(RecordDir(home)); err == nil {
		if bundle = bundlePath(home, ca); isFresh(bundle) {
			return ca, bundle, nil
		}
	}
	err = state.WithLock(ctx, home.Lock("run", "authority"), nil, func() error {
		if ca, err = credentials.EnsureCA(RecordDir(home)); err != nil {
			return err
		}
		bundle = bundlePath(home, ca)
		return writeBundle(ca, bundle)
	})
	return ca, bundle, err
}

func writeBundle(ca *credentials.CA, path string) error {
	data, err := ca.Bundle(os.Getenv)
	if err != nil {
		return err
	}
	// To replace the file would take it from under a command that is about to mount it.
	if old, err := os.ReadFile(filepath.Clean(path)); err == nil && bytes.Equal(old, data) {
		return os.Chtimes(path, time.Time{}, time.Now())
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return state.WriteFile(path, data, 0o600)
}

func bundlePath(home state.Home, ca *credentials.CA) string {
	inputs := ca.CertPEM()
	for _, variable := range credentials.RootVariables() {
		// A file that has changed, or is gone, gives another bundle.
		inputs = fmt.Appendf(inputs, "%q", os.Getenv(variable))
		if info, err := os.Stat(os.Getenv(variable)); err == nil {
			inputs = fmt.Append(inputs, info.ModTime().UnixNano(), info.Size())
		}
	}
	key := sha256.Sum256(inputs)
	return home.Cache("run", fmt.Sprintf("roots-%x.pem", key[:8]))
}

func isFresh(bundle string) bool {
	made, err := os.Stat(bundle)
	return err == nil && time.Since(made.ModTime()) <= bundleLife
}
