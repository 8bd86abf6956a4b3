package gateway

import (
	"net/http"

	"foundry/credentials"
	"foundry/network"
)

// GitToken returns the real value of the credential that opens the repository at a host's path, or "" if none does.
// That is GitHub's token on github.com, and elsewhere a configured credential whose hosts cover the repository.
func (g *Gateway) GitToken(host network.Target, path string) string {
	secrets := g.secrets.Load().current
	for _, one := range g.hosts.grants {
		github := one.Provider == credentials.GitHub && host == network.Target{Host: "github.com", Port: 443}
		covers := one.Provider == "" && one.permits(host, []string{http.MethodGet, http.MethodPost}, path)
		if token := secrets[one.Env].Reveal(); token != "" && (github || covers) {
			return token
		}
	}
	return ""
}
