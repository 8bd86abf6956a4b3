package risky

import (
	"testing"

	"github.com/bmatcuk/doublestar/v4"
)

func TestReason(t *testing.T) {
	for _, rule := range append(SettingsRules(), foldedRules()...) {
		if !doublestar.ValidatePattern(rule.Pattern) {
			t.Errorf("%q is no pattern", rule.Pattern)
		}
	}
	for name, want := range map[string]bool{
		".envrc": true, "web/.envrc": true, ".ENVRC": true, ".husky/pre-commit": true, ".vscode": true,
		".vscode/tasks.json":       true,
		".github/workflows/ci.yml": true, "ci/Jenkinsfile": true, ".mcp.json": true,
		"a/b/package.json": true, ".gitmodules": true,
		"main.go": false, "docs/.github/workflows/ci.yml": false, "envrc": false,
		".github/README.md": false, ".gitignore": false,
	} {
		if got := Reason(name); (got != "") != want {
			t.Errorf("Reason(%q) = %q, want one: %v", name, got, want)
		}
	}
}

func TestLeadsOutside(t *testing.T) {
	for link, want := range map[[2]string]bool{
		{"a", "b"}: false, {"d/a", "../b"}: false, {"d/a", "./e/f"}: false,
		{"a", "/etc/passwd"}: true, {"a", ".."}: true, {"d/a", "../../b"}: true,
		{"a", ".git/hooks"}: true, {"d/e/a", "up/../x"}: true,
	} {
		if got := LeadsOutside(link[0], link[1]); got != want {
			t.Errorf("LeadsOutside(%q, %q) = %v", link[0], link[1], got)
		}
	}
}
