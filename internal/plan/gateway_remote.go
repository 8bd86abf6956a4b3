package plan

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/gatewayd"
	"foundry/internal/guest/guestbin"
	"foundry/internal/record"
	"foundry/network"
	"foundry/network/relay"
)

// GatewayPlace says where a sandbox's gateway runs.
type GatewayPlace string

// The places.
const (
	LocalGateway  GatewayPlace = "local"
	RemoteGateway GatewayPlace = "remote"
)

// ParseGatewayPlace reads --gateway.
func ParseGatewayPlace(text string) (GatewayPlace, error) {
	if place := GatewayPlace(text); place == LocalGateway || place == RemoteGateway {
		return place, nil
	}
	return "", fmt.Errorf("%q is neither local nor remote", text)
}

// placeGateway carries out --gateway remote.
func (p *Plan) placeGateway() (err error) {
	if p.Request.Gateway != RemoteGateway {
		return nil
	}
	box, cfg := p.Box, p.Config
	switch {
	case !box.Docker.OnCluster():
		return fault.New(fault.Usage, "--gateway remote needs a cluster to run the gateway in").
			Hint("add --backend kubernetes, or use --gateway local")
	case p.Request.WithSSH:
		return needsThisMachine("--with-ssh", "leave it out")
	case cfg.Git.Sign:
		return needsThisMachine("git.sign", "turn it off with FOUNDRY_GIT_SIGN=false")
	case (cfg.Gateway.Secret == "") != (len(cfg.Gateway.Keys) == 0):
		return fault.New(fault.Config, "gateway.secret and gateway.keys go together").
			Hint("name the Secret and its keys, as in `gateway: {secret: model-keys, keys: [ANTHROPIC_API_KEY]}`")
	}
	box.Settings.RemoteGateway = record.RemoteGateway{Image: cfg.Gateway.Image, Secret: cfg.Gateway.Secret}
	if cfg.Gateway.Secret != "" {
		if box.Settings.Gateway.Grants, err = grantsOfSecret(box.Host, cfg); err != nil {
			return err
		}
	}
	return checkRemoteGateway(box)
}

// grantsOfSecret plans credentials as if the Secret's keys were the host's variables, and keeps only those.
func grantsOfSecret(host *record.Host, cfg config.Config) ([]credentials.Grant, error) {
	keys := cfg.Gateway.Keys
	grants, err := cfg.Grants(host.Home, func(name string) string {
		if slices.Contains(keys, name) {
			return "in the Secret"
		}
		return host.Getenv(name)
	})
	if err != nil {
		return nil, err
	}
	grants = slices.DeleteFunc(grants, func(grant credentials.Grant) bool { return !slices.Contains(keys, grant.Env) })
	for _, key := range keys {
		at := slices.IndexFunc(grants, func(grant credentials.Grant) bool { return grant.Env == key })
		if at < 0 {
			return nil, fault.New(fault.Config, "gateway.keys has %q, which is no credential that foundry knows", key).
				Hint("name a key as its variable, such as ANTHROPIC_API_KEY or GH_TOKEN, or add it under `credentials`")
		}
		grants[at].From = credentials.Source{Secret: cfg.Gateway.Secret}
	}
	return grants, nil
}

func needsThisMachine(what, otherwise string) error {
	return fault.New(fault.Refused, "%s needs this machine, which a remote gateway has to do without", what).
		Hint("%s, or use --gateway local", otherwise)
}

// CheckRemoteRules refuses rules under which a remote gateway would take its own loopback for the user's.
func CheckRemoteRules(box *record.Sandbox, policy *network.Policy) error {
	if target, found := policy.Loopback(); found && box.HasRemoteGateway() {
		return needsThisMachine("access to "+target.String(), "run that server as a service of the sandbox")
	}
	return nil
}

// checkRemoteGateway refuses all that leads to the host's loopback.
func checkRemoteGateway(box *record.Sandbox) error {
	if !box.HasRemoteGateway() {
		return nil
	}
	s := box.Settings.Gateway
	for _, host := range slices.Sorted(maps.Keys(s.ConnectTo)) {
		if to, err := network.ParseTarget(s.ConnectTo[host], 0); err == nil && to.IsLoopback() {
			return needsThisMachine("connect_to "+to.String(), "give an address that the cluster reaches")
		}
	}
	for _, grant := range s.Grants {
		if base, err := url.Parse(grant.BaseURL); err == nil && grant.BaseURL != "" {
			if to, err := network.ParseTarget(base.Host, 443); err == nil && to.IsLoopback() {
				return needsThisMachine("the base URL "+grant.BaseURL, "give one that the cluster reaches")
			}
		}
	}
	policy, err := s.Policy(nil, nil)
	if err != nil {
		return err
	}
	return CheckRemoteRules(box, policy)
}

// reportRemoteGateway says who else gets the credentials, and fails if there is no program for the pod.
func (p *Plan) reportRemoteGateway() error {
	box := p.Box
	if !box.HasRemoteGateway() {
		return nil
	}
	if len(p.Secrets) > 0 {
		box.Host.Report.Warn("the gateway's pod gets the real value of %s, which the cluster's administrators can read",
			strings.Join(slices.Sorted(maps.Keys(p.Secrets)), ", "))
	}
	_, err := guestbin.LocateFoundry(box.Docker.Cluster.Arch)
	return err
}

// BringGatewayHome gives a sandbox that has left its cluster a gateway on this machine.
func BringGatewayHome(box *record.Sandbox) {
	if !box.HasRemoteGateway() || box.Docker.OnCluster() {
		return
	}
	box.Host.Report.Note("%s is not on a cluster, so its gateway runs on this machine", box.Name)
	box.Settings.RemoteGateway = record.RemoteGateway{}
	grants := slices.Clone(box.Settings.Gateway.Grants)
	for i, grant := range grants {
		if grant.From.Secret != "" {
			grants[i].From = credentials.Source{Env: grant.Env}
		}
	}
	box.Settings.Gateway.Grants = grants
}

// GatewaySpec describes a remote gateway. Its pod has the fingerprint of the host's key, and no secret.
func GatewaySpec(ctx context.Context, box *record.Sandbox) (backend.Spec, error) {
	spec := EmptySpec(box)
	program, err := guestbin.LocateFoundry(box.Docker.Cluster.Arch)
	if err != nil {
		return spec, err
	}
	ca, err := credentials.LoadCA(box.Path())
	if err != nil {
		return spec, err
	}
	spec.Gateway = gatewayContainer(ctx, box, program, relay.FingerprintOf(ca.Key().Leaf))
	return spec, nil
}

// gatewayContainer is of an image that the user has chosen, since it holds the credentials.
func gatewayContainer(
	ctx context.Context, box *record.Sandbox, program string, host relay.Fingerprint,
) *backend.Gateway {
	const inside, work, memory = guestOwn + "/foundry", "/foundry-work", 1 << 30
	user := fileOwner{backend.ClusterUser, backend.ClusterUser}
	gateway := &backend.Gateway{Secret: box.Settings.RemoteGateway.Secret, SecretDir: gatewayd.PodSecrets}
	gateway.Container = withPodCopies(ctx, backend.Container{
		Name: "gateway", Image: box.Settings.RemoteGateway.Image, User: user.String(), WorkingDir: "/",
		Entrypoint: []string{inside}, Command: []string{gatewayd.PodArgument, string(host)}, Init: true,
		Env:    map[string]string{"HOME": work, "TMPDIR": work},
		Mounts: []backend.Mount{ownFile(backend.Facts{}, program, inside), volumeMount("", work, writable)},
		Limits: backend.Limits{Memory: memory, CPUs: 2},
	}, readOnly)
	for _, grant := range box.Settings.Gateway.Grants {
		if grant.From.Secret != "" {
			gateway.SecretKeys = append(gateway.SecretKeys, grant.Env)
		}
	}
	return gateway
}
