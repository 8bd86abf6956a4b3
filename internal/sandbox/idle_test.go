package sandbox

import (
	"strings"
	"testing"
)

func TestOnlyTheAgentsOwnProgramsMakeASandboxBusy(t *testing.T) {
	const (
		oldMain = "/sbin/docker-init|--|/bin/sh|-c|set -- /workspace/*\n,/bin/sh|-c|set -- /workspace/*\n"
		session = "tmux|-u|-L|foundry,/foundry/relay|guest|session,cat"
	)
	for processes, want := range map[string]string{
		"tmux: server,-bash,/bin/sh,bash":              "",
		oldMain + ",/foundry/etc/guests/1|guest|stdio": "",
		session + ",sleep|600,sh|-c|x":                 "sleep",
		"bash,sh|-c|read x":                            "sh",
		"bash|script.sh":                               "bash",
		"/foundry/relay|guest|session,bash":            "/foundry/relay",
	} {
		var parsed [][]string
		for line := range strings.SplitSeq(processes, ",") {
			parsed = append(parsed, strings.Split(line, "|"))
		}
		if got := busyProgram(parsed, false); got != want {
			t.Errorf("%q: got %q, want %q", processes, got, want)
		}
		serves := want == "sh" || want == "/foundry/relay"
		if got := busyProgram(parsed, true); serves && got != "" || !serves && got != want {
			t.Errorf("%q beside an idle agent: got %q", processes, got)
		}
	}
}
