package watch

import (
	"context"
	"net/netip"
	"time"

	"foundry/internal/gatewayd"
	"foundry/internal/githttp"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/worktree/push"
)

// remoteHook returns what makes the process the link to the sandbox's remote gateway, or nil if it has none.
func remoteHook(served *servedGit) *gatewayd.Remote {
	box := served.current()
	if !box.HasRemoteGateway() {
		return nil
	}
	return &gatewayd.Remote{
		Dial:           sandbox.GatewayPodDialer(box),
		SandboxAddress: func(ctx context.Context) (netip.Addr, error) { return sandbox.Address(ctx, box) },
		Origin:         func() push.Pusher { return served.Pusher(box.Source) },
		Git: func() githttp.Settings {
			now := served.current()
			return githttp.Settings{
				Repos: record.AllowedRepos(now), Policy: now.Settings.Git.Push,
				Branch: now.Branch, Target: now.Target, Base: now.Base,
				Silence: time.Duration(now.Settings.Git.Timeout),
			}
		},
	}
}
