package plan

import (
	"testing"

	"foundry/credentials"
	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/network"
)

// placed plans as far as the gateway's place, for a sandbox on a cluster.
func (f *fixture) placed(request Request, config string) (*record.Sandbox, error) {
	f.configure(config)
	cfg, err := f.host.UserConfig()
	if err != nil {
		return nil, err
	}
	request.Gateway = RemoteGateway
	p := &Plan{Request: request, Box: &record.Sandbox{Host: f.host}}
	p.Box.Docker.Cluster = backend.Cluster{Namespace: "agents"}
	return p.Box, p.applyConfig(f.Context(), cfg)
}

func TestARemoteGatewayRefusesWhatNeedsThisMachine(t *testing.T) {
	f := newFixture(t, nil)
	f.wantRefusal(Request{Gateway: RemoteGateway}, fault.Usage, "needs a cluster")
	f.env["SSH_AUTH_SOCK"], f.env["ANTHROPIC_API_KEY"] = "/agent", "the-real-key"
	for words, c := range map[string]struct {
		request Request
		config  string
	}{
		"--with-ssh":                {Request{WithSSH: true}, ""},
		"localhost:5432":            {Request{Allow: []string{"localhost:5432"}}, ""},
		"localhost:80":              {Request{Allow: []string{"localhost:*"}}, ""},
		"127.0.0.1:3000":            {Request{}, "network: {allow: ['127.0.0.1:3000']}"},
		"connect_to 127.0.0.1:8443": {Request{}, "network: {connect_to: {api.test: '127.0.0.1:8443'}}"},
		"git.sign":                  {Request{}, "git: {sign: true}"},
	} {
		_, err := f.placed(c.request, c.config)
		f.wantError(err, fault.Refused, words+" needs this machine")
	}
	box, err := f.placed(Request{Allow: []string{"site.test"}}, "network: {connect_to: {api.test: 'other.test:8443'}}")
	f.equal("with none of those", []any{box.HasRemoteGateway(), err}, []any{true, nil})
	policy, err := box.Settings.Gateway.Policy(nil, nil)
	later, unparsed := network.ParseAllow("localhost:1")
	f.equal("the policy and the rule", []any{err, unparsed}, []any{nil, nil})
	f.wantError(CheckRemoteRules(box, policy.Allowing(later)), fault.Refused, "localhost:1")

	f.env["ANTHROPIC_BASE_URL"] = "https://localhost:4000"
	_, err = f.placed(Request{}, "")
	f.wantError(err, fault.Refused, "the base URL")
}

func TestWithASecretTheHostGivesNoCredential(t *testing.T) {
	f := newFixture(t, nil)
	f.env["OPENAI_API_KEY"], f.env["ANTHROPIC_API_KEY"] = "stays-on-the-host", "so-does-this"
	const payments = "credentials: [{env: PAY, hosts: [pay.test]}]\n"
	box, err := f.placed(Request{}, payments+"gateway: {secret: keys, keys: [ANTHROPIC_API_KEY, PAY]}")
	f.equal("the error", err, nil)
	grants, secrets, err := credentials.Available(t.Context(), box.Settings.Gateway.Grants, f.host.Getenv, nil)
	f.equal("the grants, the host's secrets and the error", []any{len(grants), len(secrets), err}, []any{2, 0, nil})
	pod := gatewayContainer(t.Context(), box, "foundry", "key")
	f.equal("the pod's Secret", []any{pod.Secret, pod.SecretKeys}, []any{"keys", []string{"ANTHROPIC_API_KEY", "PAY"}})

	box.Docker.Cluster = backend.Cluster{}
	BringGatewayHome(box)
	f.equal("off the cluster", []any{box.HasRemoteGateway(), box.Settings.Gateway.Grants[0].From.Env},
		[]any{false, "ANTHROPIC_API_KEY"})

	_, err = f.placed(Request{}, "gateway: {secret: keys}")
	f.wantError(err, fault.Config, "go together")
	_, err = f.placed(Request{}, "gateway: {secret: keys, keys: [UNKNOWN]}")
	f.wantError(err, fault.Config, `"UNKNOWN"`)
}
