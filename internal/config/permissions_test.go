package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestPermissionsBecomeRules(t *testing.T) {
	getenv := userEnv(t, `
filesystem: {deny_read: [notes]}
permissions:
  allow:
    - WebFetch(domain:example.com)
    - Edit(//srv/out/**)
    - Bash(npm test)
  ask: ["Bash(git push:*)"]`)
	project := []byte(`permissions: {allow: [Read(~/.ssh), "WebFetch(domain:wide.test)"], ` +
		`deny: [Read(.env), Edit(/src), "WebFetch(domain:*.example.org)"]}`)
	result := resolve(t, getenv, Repo{Project: project}, false)
	for got, want := range map[string]string{
		fmt.Sprint(result.Config.Network.Allow, result.Config.Network.Deny): "[example.com] [*.example.org]",
		fmt.Sprint(result.Config.CommandRules()):                            "[allow npm test prompt git push]",
		fmt.Sprint(result.PathRules()): "" +
			"{[{/srv/out/** false}] [{/src true} {./src true}] [{notes false} {.env true} {**/.env true}] []}",
		fmt.Sprint(len(result.Withheld)): "2",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestBadPermissionsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"Raed(a)": "not a permission", "Read(a": "closing bracket", "Read()": "not a path",
		"WebFetch(example.com)": "domain:", "WebFetch": "too much",
	} {
		_, err := Load(userEnv(t, fmt.Sprintf("permissions:\n  allow: [%q]", text)), Repo{})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "config.yaml:2") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
