package confine

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"foundry/credentials"
	"foundry/internal/audit"
	"foundry/internal/fault"
	"foundry/internal/image/registries"
	"foundry/internal/parse"
	"foundry/internal/run"
	"foundry/internal/safefs"
	"foundry/network"
	"foundry/network/gateway"
	"foundry/state"
)

// runGateway is one attempt's gateway, and the environment that leads to it.
type runGateway struct {
	*gateway.Gateway
	grants []credentials.Grant
	// env is the command's, but for what depends on the gateway's address.
	env variables

	auditFailure sync.Once
	auditErr     error
}

func (c *Executor) gatewaySettings(allowed []run.Denial) (s gateway.Settings, err error) {
	n := c.Config.Network
	s = gateway.Settings{Mode: n.Mode, Allow: slices.Concat([]network.Rule(n.Allow), c.options.Allow), Deny: n.Deny, ConnectTo: n.ConnectTo}
	texts := []string{"group:agents", "group:" + network.GroupRegistries}
	if given := c.options.Settings; given != nil {
		texts, s.Allow, s.Deny = nil, append(s.Allow, given.Allow...), slices.Concat(s.Deny, given.Deny)
	}
	for _, denial := range allowed {
		if denial.Kind == run.NetworkDenial {
			texts = append(texts, denial.Rule)
		}
	}
	for _, text := range texts {
		rule, err := network.ParseAllow(text)
		if err != nil {
			return s, err
		}
		s.Allow = append(s.Allow, rule)
	}
	return s, nil
}

// grants leaves out, under a settings file, the built-in credentials that would open a host which it doesn't list.
func (c *Executor) grants(s gateway.Settings) ([]credentials.Grant, error) {
	grants, err := c.Config.Grants(os.Getenv)
	if err != nil || c.options.Settings == nil {
		return grants, err
	}
	policy, err := s.Policy(nil, nil)
	if err != nil {
		return nil, err
	}
	var kept []credentials.Grant
	for _, grant := range grants {
		if grant.Provider != "" {
			grant.Hosts = slices.DeleteFunc(grant.Hosts, func(host string) bool { return !policy.Connect(network.Target{Host: host, Port: 443}).Allowed() })
		}
		if len(grant.Hosts) > 0 && !slices.Contains(c.options.Settings.DropEnv, grant.Env) {
			kept = append(kept, grant)
		}
	}
	return kept, nil
}

// addRegistries returns the variables that name them, since the tools' own config files may be hidden.
func (c *Executor) addRegistries(ctx context.Context, s *gateway.Settings) (variables, error) {
	if s.Mode != network.Limited || !slices.ContainsFunc(s.Allow, func(r network.Rule) bool { return r.String() == "group:"+network.GroupRegistries }) {
		return variables{}, nil
	}
	found, err := registries.OnHost(ctx, c.home, os.Environ())
	if err != nil {
		return nil, fmt.Errorf("ask the host for its package registries: %w", err)
	}
	access := registries.Combine(found, nil)
	s.NPMRegistry = access.NPM
	access.YieldToProject(os.Getenv, c.projectFile)
	for _, text := range access.Allow {
		if rule, err := network.ParseAllow(text); err == nil {
			s.Registries = append(s.Registries, rule)
		} else {
			c.report.Warn("a package registry is left out: %v", err)
		}
	}
	return parseVariables(access.Env), nil
}

// projectFile joins the texts of the files of that name, from the current folder up to the top of its repository.
func (c *Executor) projectFile(name string) (content []byte) {
	userHome, _ := resolved(state.UserHome(os.Getenv))
	for dir := c.Dir; dir != userHome && dir != "/"; dir = filepath.Dir(dir) {
		text, err := safefs.Dir(dir).ReadFile(name, parse.MaxBytes)
		if err == nil {
			text, err = parse.Text(text)
		}
		// Reporting a file that can't be read is left to its own tool.
		if err == nil {
			content = append(append(content, text...), '\n')
		}
		if safefs.Dir(dir).Exists(".git") {
			break
		}
	}
	return content
}

func (c *Executor) newGateway(ctx context.Context, ca *credentials.CA, allowed []run.Denial) (*runGateway, error) {
	settings, err := c.gatewaySettings(allowed)
	if err != nil {
		return nil, err
	}
	d := &runGateway{}
	if d.env, err = c.addRegistries(ctx, &settings); err != nil {
		return nil, err
	}
	if d.grants, err = c.grants(settings); err != nil {
		return nil, err
	}
	secrets, err := credentials.Resolve(ctx, d.grants, os.Getenv)
	if err != nil {
		return nil, err
	}
	maps.Copy(d.env, withoutSecrets(os.Environ(), credentials.Known(secrets, os.Getenv)))
	if given := c.options.Settings; given != nil {
		maps.DeleteFunc(d.env, func(name, _ string) bool { return slices.Contains(given.DropEnv, name) })
	}
	for _, grant := range d.grants {
		// The gateway sends the provider's requests there.
		maps.DeleteFunc(d.env, func(name, value string) bool {
			return grant.BaseURL != "" && strings.HasSuffix(name, "_BASE_URL") && strings.TrimSuffix(value, "/") == grant.BaseURL
		})
	}
	settings.Grants = d.grants
	// The command's loopback is its own on Linux, and the host's on macOS.
	addresses := gateway.Addresses{DNS: "127.0.0.1:0"}
	if runtime.GOOS == "darwin" {
		addresses.Proxy = "127.0.0.1:0"
	}
	d.Gateway, err = gateway.New(gateway.Config{
		Settings: settings, Secrets: secrets, CA: ca, Getenv: os.Getenv, Addresses: addresses, ProxyOnly: runtime.GOOS == "darwin",
		AllowCommand: "foundry run --allow",
		Audit: func(event audit.Event) {
			if err := audit.Append(RecordDir(c.home), event); err != nil {
				d.auditFailure.Do(func() { d.auditErr = fmt.Errorf("write the audit log: %w", err) })
			}
		},
	})
	return d, err
}

// serve returns the proxy's address once the relay at the end of stream listens.
func (d *runGateway) serve(ctx context.Context, stream io.ReadWriteCloser) (proxy string, stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	ready, ended := make(chan string, 1), make(chan error, 1)
	go func() { ended <- d.Serve(ctx, stream, func(bound gateway.Addresses) { ready <- bound.Proxy }) }()
	select {
	case proxy = <-ready:
		// The stream's end is the command's, and is reported as that.
		return proxy, func() { cancel(); <-ended }, nil
	case err = <-ended:
		defer cancel()
		if ctx.Err() != nil {
			return "", nil, context.Cause(ctx)
		}
		return "", nil, fault.New(fault.Gateway, "start the gateway: %w", err)
	}
}

// setProxyVariables sets the variables that lead to the proxy, and the placeholders.
func (d *runGateway) setProxyVariables(bundle, proxy string) {
	for name, value := range gateway.Environment(bundle, d.grants) {
		if d.env[name] = strings.Replace(value, gateway.ProxyAddress, proxy, 1); runtime.GOOS == "darwin" && strings.EqualFold(name, "NO_PROXY") {
			d.env[name] = ""
		}
	}
}

func (d *runGateway) close() error {
	d.Close()
	d.auditFailure.Do(func() {})
	return d.auditErr
}
