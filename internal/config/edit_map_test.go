package config

import "testing"

func TestSetReachesBelowAMap(t *testing.T) {
	editor := newEditor(t)
	write(t, editor.Path, "env:\n  OLD: 1 # why\n")
	for _, pair := range [][2]string{
		{"env.OLD", "010"}, {"env.a.b", "true"}, {"env.EMPTY", ""}, {"env.LINES", "\ta\nb\n"},
		{"network.connect_to.api.example.com", "127.0.0.1:8443"}, {"mcp.tools.exec", "deny"},
		{"services.db.image", "db:1"}, {"services.db.init", "true"}, {"services.db.healthcheck.retries", "5"},
		{"services.db.environment.a.PY", "3.10"}, {"services.db.image", "db:2"}, {"services.db.image", "db:2"},
	} {
		must(t, editor.Set(t.Context(), pair[0], pair[1]))
	}
	for _, port := range []string{"80:80", "443", "80:80"} {
		must(t, editor.Add(t.Context(), "services.db.ports", port))
	}
	saved := read(t, editor.Path)
	c := resolve(t, userEnv(t, saved), Repo{}, false).Config
	same(t, c.Env, Variables{"OLD": "010", "a.b": "true", "EMPTY": "", "LINES": "\ta\nb\n"})
	same(t, c.Network.ConnectTo, ConnectTo{"api.example.com": "127.0.0.1:8443"})
	same(t, c.MCP.Tools, ToolPolicies{"exec": ToolDeny})
	same(t, c.Services["db"],
		`{"environment":{"a.PY":"3.10"},"healthcheck":{"retries":5},"image":"db:2","init":true,"ports":["80:80",443]}`)

	for path, want := range map[string]string{
		"env": "env.NAME", "env.": "name", "env.A B": "name", "mcp.tools.exce": "did you mean exec?",
		"network.connect_to.a.example": "HOST:PORT", "services.db": "more than a single value",
		"image.x":           "unknown key",
		"services.db.ports": "a list", "services.db.image.tag": "a single value", "services..image": "name",
	} {
		expect(t, editor.Set(t.Context(), path, "allow"), want)
	}
	expect(t, editor.Add(t.Context(), "env.OLD", "x"), "not a list")
	same(t, read(t, editor.Path), saved)
}
