package files

import (
	"maps"
	"strings"
	"testing"

	"foundry/credentials"
	"foundry/worktree"
)

func TestOnlyHarmlessGitSettingsComeAlong(t *testing.T) {
	want := worktree.UserSettings{
		"alias.lg": `log --format="%h %s" # short`, "alias.up": `!git fetch 2>/dev/null && git rebase "$@"`,
		"alias.api":       `!curl -H "Authorization: Bearer $GH_TOKEN" api.test`,
		"color.diff.meta": "blue", "pull.rebase": "true",
	}
	all := worktree.UserSettings{
		"alias.mine": "!~/bin/tool", "alias.brew": "!f() { /opt/homebrew/bin/x; }; f",
		"alias.known": "!echo the-real-key",
		"alias.url":   "push https://me:hunter22@git.test", "alias.env": "!API_TOKEN=abcdefgh1 tool",
		"core.editor": "code", "core.pager": "delta", "core.sshcommand": "ssh", "credential.helper": "store",
		"http.extraheader": "x", "diff.external": "x", "merge.tool": "x", "url.x.insteadof": "y",
		"commit.gpgsign": "true", "core.autocrlf": "true", "push.followtags": "true", "include.path": "x",
	}
	maps.Copy(all, want)
	kept, skipped := HarmlessSettings(all, credentials.Secrets{"KEY": credentials.NewSecret("the-real-key")})
	if !maps.Equal(kept, want) || len(skipped) != 5 || !strings.HasPrefix(skipped[0], "alias.brew") {
		t.Errorf("kept %q, and named %q", kept, skipped)
	}
}
