package pullrequest

import (
	"strings"
	"testing"

	"foundry/worktree"
)

func TestWhereAnOriginIs(t *testing.T) {
	for origin, want := range map[string]string{
		"git@github.com:me/app.git":           "github.com me/app",
		"ssh://git@ssh.github.com:443/me/app": "github.com me/app",
		"https://git.example.test/me/app/":    "git.example.test me/app",
		"https://git.example.test/a/b/c":      " ",
		"https://git.example.test:8443/a/b":   " ",
		"/home/me/app":                        " ",
		"file:///home/me/app":                 " ",
	} {
		if host, name := locate(worktree.Source{Origin: origin, Name: "app"}); host+" "+name != want {
			t.Errorf("%s is %q on %q, want %q", origin, name, host, want)
		}
	}
}

func TestCommitMessagesStayText(t *testing.T) {
	for _, c := range []struct {
		messages    []string
		title, body string
	}{
		{[]string{"Fix it"}, "Fix it", ""},
		{[]string{""}, "topic", ""},
		{[]string{"Fix it\n\n@all\r```\r\n![](x)"}, "Fix it", "    @all\n    ```\n    ![](x)"},
		{[]string{"One\n\nWhy", "Two"}, "One", "    One\n    \n    Why\n    \n    Two"},
		{
			[]string{strings.Repeat("é", 300) + "\n" + strings.Repeat("é", 70_000)},
			strings.Repeat("é", 255) + "…", "    " + strings.Repeat("é", 59_995) + "…",
		},
	} {
		if title, body := describe("topic", c.messages); title != c.title || body != c.body {
			t.Errorf("%.80q gives the title %.80q and the body %.80q", c.messages, title, body)
		}
	}
}
