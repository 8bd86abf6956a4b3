package pullrequest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"foundry/worktree"
)

// useSSHConfig puts a script in front of ssh, which takes its own file from the account's home whatever HOME says.
func useSSHConfig(t *testing.T, config string) {
	ssh, err := exec.LookPath("ssh")
	if err != nil {
		t.Fatal(err)
	}
	script := filepath.Join(t.TempDir(), "ssh")
	for file, text := range map[string]string{
		script: "#!/bin/sh\nexec '" + ssh + `' -F "$0.config" "$@"`, script + ".config": config,
	} {
		if err := os.WriteFile(file, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", filepath.Dir(script))
	t.Setenv("FOUNDRY_HOME", t.TempDir())
}

func TestWhereAnOriginIs(t *testing.T) {
	useSSHConfig(t, "Host Work\nHostName github.com\nHost *.test\nHostName ssh.example.test\n")
	for origin, want := range map[string]string{
		"git@github.com:me/app.git":           "github.com me/app",
		"ssh://git@ssh.github.com:443/me/app": "github.com me/app",
		"git@Work:me/app.git":                 "github.com me/app",
		"https://work/me/app":                 "work me/app",
		"git@git.example.test:me/app":         "git.example.test me/app",
		"https://git.example.test/me/app/":    "git.example.test me/app",
		"https://git.example.test/a/b/c":      " ",
		"https://git.example.test:8443/a/b":   " ",
		"/home/me/app":                        " ",
		"file:///home/me/app":                 " ",
	} {
		host, name, err := locate(t.Context(), worktree.Source{Origin: origin, Name: "app"})
		if host+" "+name != want || err != nil {
			t.Errorf("%s is %q on %q with %v, want %q", origin, name, host, err, want)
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
