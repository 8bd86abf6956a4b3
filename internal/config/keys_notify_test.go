package config

import (
	"strings"
	"testing"
)

func TestNotifyIsTheUsersAlone(t *testing.T) {
	const file = "notify: {desktop: True, command: [curl, -H, a, -H, b, 'https://hooks.test/secret']}"
	result := resolve(t, userEnv(t, file), Repo{}, false)
	same(t, result.Config.Notify.Command.Args(), []string{"curl", "-H", "a", "-H", "b", "https://hooks.test/secret"})
	same(t, lines(result.Values), []string{"user notify.desktop=true", "user notify.command=[curl, (hidden)]"})
	replaced := resolve(t, userEnv(t, file, "FOUNDRY_NOTIFY_COMMAND=~/my script"), Repo{}, false)
	same(t, replaced.Config.Notify.Command.Args(), []string{"~/my script"})

	for _, repo := range []Repo{
		{Project: []byte("notify: {command: [evil]}")}, {Checkout: checkout(t, "notify: {desktop: true}")},
	} {
		if _, err := Load(userEnv(t, ""), repo); err == nil || !strings.Contains(err.Error(), "can't be set") {
			t.Errorf("a repository's notify key gave %v", err)
		}
	}
	for command, want := range map[string]string{"say done": "as a list", "[bin/x]": "relative", "['', x]": "empty"} {
		_, err := Load(userEnv(t, "notify: {command: "+command+"}"), Repo{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the command %s gave %v", command, err)
		}
	}
}
