package githttp

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"foundry/internal/git"
	"foundry/network"
	"foundry/worktree"
	"foundry/worktree/push"
)

// Settings are what an Unattended server knows of its sandbox. They hold no secret.
type Settings struct {
	Repos  worktree.AllowedRepos `json:"repos"`
	Policy push.Policy           `json:"policy"`
	// Branch, Target and Base are those of a push.Pusher.
	Branch string `json:"branch"`
	Target string `json:"target"`
	Base   string `json:"base"`
	// Silence is that of a git.Transfer.
	Silence time.Duration `json:"silence"`
}

// Unattended is a Server away from the user's machine. It reaches a repository only with a token.
type Unattended struct {
	*Server
	sandbox tokenSandbox
}

// NewUnattended returns a server that keeps its copies in dir. token returns "" for a repository that has none.
func NewUnattended(name, dir string, settings Settings, token func(network.Target, string) string) Unattended {
	sandbox := tokenSandbox{dir, settings, token}
	return Unattended{New(name, sandbox), sandbox}
}

// Origin pushes to the sandbox's origin.
func (u Unattended) Origin() push.Pusher { return u.sandbox.Pusher(u.sandbox.settings.Repos.Origin) }

func (u Unattended) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if at, ok := u.locate(r.URL.Host, r.URL.Path); ok && u.sandbox.tokenFor(at.source) == "" {
		message := "foundry: the user's machine is not connected, and the gateway has no token for " +
			at.source.GuestURL() + ". Go on committing: the commits wait here for the user."
		http.Error(w, message, http.StatusServiceUnavailable)
		return
	}
	u.Server.ServeHTTP(w, r)
}

type tokenSandbox struct {
	dir      string
	settings Settings
	token    func(host network.Target, path string) string
}

func (s tokenSandbox) tokenFor(source worktree.Source) string {
	address, err := url.Parse(source.GuestURL())
	if err != nil {
		return ""
	}
	host, err := network.ParseTarget(address.Host, 443)
	if err != nil {
		return ""
	}
	return s.token(host, address.EscapedPath())
}

func (s tokenSandbox) AllowedRepos() worktree.AllowedRepos { return s.settings.Repos }

func (s tokenSandbox) Remote(source worktree.Source) *push.Remote {
	transfer := git.Transfer{Silence: s.settings.Silence}
	return push.NewUnattendedRemote(s.dir, source.WithToken(s.tokenFor(source)), transfer)
}

func (s tokenSandbox) Pusher(source worktree.Source) push.Pusher {
	_, target, _ := s.settings.Repos.Origin.SplitBranch(s.settings.Target)
	return push.Pusher{
		Origin: s.Remote(source), Policy: s.settings.Policy.Unattended(target),
		Branch: s.settings.Branch, Target: s.settings.Target, Base: s.settings.Base,
	}
}

// OfferedRefs are none, since those lie on the user's machine.
func (tokenSandbox) OfferedRefs(context.Context) (map[string]worktree.BranchTip, error) {
	return nil, nil
}
