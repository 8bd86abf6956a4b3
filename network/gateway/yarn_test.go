package gateway

import (
	"net/http"
	"testing"
)

func TestNPMsRegistryAnswersForYarnsAlias(t *testing.T) {
	const alias = "https://registry.yarnpkg.com"
	r := newRig(t, "group:registries")
	r.config.Settings.Registries, r.config.Settings.NPMRegistry = rules("mirror.test"), "http://mirror.test/npm"
	mirror, own := r.serve("mirror.test:80", nil), r.serve(yarnAlias.Host, nil)
	r.start()
	equal(t, r.get(alias+"/@shop%2ftiny?a=b"), "200 OK hello")
	equal(t, mirror.last().Host+mirror.last().RequestURI, "mirror.test/npm/@shop%2ftiny?a=b")
	equal(t, len(must(r.resolver("udp").LookupHost(t.Context(), yarnAlias.Host+"."))), 1)

	has(t, r.get(alias+"/private", "Authorization", "Bearer mine"), "403", "foundry allow")
	for _, denied := range []string{"mirror.test", yarnAlias.Host, "PUT " + yarnAlias.Host} {
		check(t, r.SetRules(nil, rules(denied)))
		has(t, r.send(http.MethodPut, alias+"/tiny", ""), "Forbidden")
	}
	own.saw(t, 0)
	check(t, r.SetRules(rules(yarnAlias.Host), nil))
	equal(t, r.get(alias+"/private", "Authorization", "Bearer mine"), "200 OK hello")
	own.saw(t, 1)
	mirror.saw(t, 1)
}
