package gatewayd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"foundry/credentials"
	"foundry/internal/audit"
	"foundry/internal/githttp"
	"foundry/network"
	"foundry/network/gateway"
	"foundry/state"
	"foundry/worktree/push"
)

// start makes the pod's gateway, which serves nothing until the call "connect".
func (p *pod) start(config podConfig) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.daemon != nil {
		return errors.New("it has been started already")
	}
	ca, caErr := credentials.ParseCA(credentials.NewSecret(config.CA))
	secrets, unread := p.readSecrets(config.Settings.Grants, config.Secrets)
	if err := errors.Join(caErr, unread, p.trust(config.Roots)); err != nil {
		return err
	}
	d := &daemon{dir: p.dir, log: p.log, temporary: map[string][]network.Rule{}}
	git := githttp.NewUnattended(config.Name, p.dir, config.Git, func(host network.Target, path string) string {
		return d.gateway.GitToken(host, path)
	})
	var err error
	d.gateway, err = gateway.New(gateway.Config{
		Settings: config.Settings, Secrets: secrets, CA: ca, Getenv: os.Getenv, Name: config.Name,
		Addresses: config.Addresses, Usage: config.Activity.Usage, Refusals: config.Activity.Refusals,
		Git: podGit{git, p}, Programs: http.HandlerFunc(p.fetchProgram), Unattended: p.unattended,
		Audit: p.audit, Log: p.log,
	})
	if err != nil {
		return err
	}
	d.server, p.daemon = d.gateway, d
	d.answer(p.calls)
	handle(p.calls, "rules", func(rules Rules) (none, error) {
		if err := state.WriteJSON(d.path(RulesFile), rules); err != nil {
			return none{}, err
		}
		return none{}, d.reload()
	})
	handle(p.calls, "secrets", func(values map[string]string) (none, error) {
		secrets, err := p.readSecrets(config.Settings.Grants, values)
		if err != nil {
			return none{}, err
		}
		return none{}, d.gateway.SetSecrets(secrets)
	})
	handleStream(p.calls, "pushes", func(ctx context.Context, theirs push.Pushes, send func(push.Pushes) error) error {
		ours, err := git.Origin().Pushes()
		if err = errors.Join(err, git.Origin().Adopt(ctx, theirs)); err != nil {
			return err
		}
		return send(ours)
	})
	return nil
}

// trust makes the gateway and its git trust what the user's machine does.
func (p *pod) trust(roots []byte) error {
	file := filepath.Join(p.dir, "roots.pem")
	return errors.Join(state.WriteFile(file, roots, 0o600), os.Setenv("SSL_CERT_FILE", file),
		os.Setenv("GIT_SSL_CAINFO", file))
}

// readSecrets returns those that the host has sent, and those of the mounted Secret.
func (p *pod) readSecrets(grants []credentials.Grant, sent map[string]string) (credentials.Secrets, error) {
	secrets := conceal(sent)
	for _, grant := range grants {
		source := grant.From
		if source.Secret == "" {
			continue
		}
		grant.From = credentials.Source{File: filepath.Join(p.secrets, grant.Env)}
		read, err := credentials.Resolve(context.Background(), []credentials.Grant{grant}, os.Getenv)
		if errors.Is(err, os.ErrNotExist) {
			return nil, fmt.Errorf("%s doesn't exist, or has no key %s", source, grant.Env)
		} else if err != nil {
			return nil, fmt.Errorf("read %s: %w", source, err)
		}
		secrets[grant.Env] = read[grant.Env]
	}
	return secrets, nil
}

func (p *pod) audit(event audit.Event) {
	if err := p.events.add(event); err != nil {
		p.log.Printf("keep an audit event: %v", err)
	}
}

// podGit has the user's own git answer while the link is there.
type podGit struct {
	githttp.Unattended
	pod *pod
}

func (g podGit) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	link := g.pod.link.Load()
	switch err := link.forward(gitHook, w, r); {
	case err == nil:
	// Each fetch and push begins with a GET, which may be the first to learn that the link is gone.
	case link == nil, r.Method == http.MethodGet:
		g.Unattended.ServeHTTP(w, r)
	default:
		http.Error(w, "foundry: the user's machine has just left; try again: "+err.Error(), http.StatusBadGateway)
	}
}

func (p *pod) fetchProgram(w http.ResponseWriter, r *http.Request) {
	if err := p.link.Load().forward(programsHook, w, r); err != nil {
		http.Error(w, "foundry: that takes the user's machine: "+err.Error(), http.StatusBadGateway)
	}
}

// unattended holds no request that nobody could answer.
func (p *pod) unattended(ctx context.Context, from uint16) bool {
	link := p.link.Load()
	if link == nil {
		return true
	}
	unattended, err := ask[bool](ctx, *link, "unattended", from)
	return unattended || err != nil
}
