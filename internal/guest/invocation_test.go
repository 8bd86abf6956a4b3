package guest

import (
	"slices"
	"strings"
	"testing"
)

const someID = "0b5e1c2a-77aa-4c1d-9f00-3e6f1d2b9a10"

func words(line string) []string { return strings.Split(strings.ReplaceAll(line, "ID", someID), "|") }

func TestAResumedAgentKeepsItsFlagsAndLosesItsPrompt(t *testing.T) {
	for line, want := range map[string]string{
		"claude":                                       "claude|--resume|ID",
		"/opt/claude|fix it|--model|opus":              "/opt/claude|--model|opus|--resume|ID",
		"claude|--verbose|fix it":                      "claude|--verbose|--resume|ID",
		"claude|--allowedTools|Bash|Edit|--|-p":        "claude|--allowedTools|Bash|Edit|--resume|ID",
		"claude|--append-system-prompt|-p|go":          "claude|--append-system-prompt|-p|--resume|ID",
		"claude|--new=1|go|--newer":                    "claude|--new=1|--newer|--resume|ID",
		"claude|-r|old|--fork-session|go":              "claude|--resume|ID",
		"claude|-pc|update|--max-turns|3":              "headless claude|-p|--max-turns|3|--resume|ID",
		"codex|-mo3|-i|a.png|b.png|-c|x=1|go":          "codex|-mo3|-c|x=1|resume|ID",
		"codex|resume|--last|go":                       "codex|resume|ID",
		"codex|-a|never|exec|-s|read-only|--json|go":   "headless codex|-a|never|exec|-s|read-only|--json|resume|ID|-",
		"codex|exec|resume|old|go":                     "headless codex|exec|resume|ID|-",
		"gemini|-y|fix|the|hooks":                      "gemini|-y|--resume|ID",
		"gemini|-i|go|-m|flash":                        "gemini|-m|flash|--resume|ID",
		"gemini|--prompt=go|-o|json":                   "headless gemini|-o|json|--resume|ID",
		"opencode|web/ui|--prompt|go|-m|a/b":           "opencode|web/ui|-m|a/b|--session|ID",
		"opencode|run|-c|fix|it|--agent|plan|-f|a.txt": "headless opencode|run|--agent|plan|--session|ID",
	} {
		invocation, ok := ParseInvocation(words(line))
		got, err := invocation.Resume(someID)
		want, headless := strings.CutPrefix(want, "headless ")
		if !ok || err != nil || invocation.Headless != headless || !slices.Equal(got, words(want)) {
			t.Errorf("%s: got %q, headless %t, %t, %v", line, got, invocation.Headless, ok, err)
		}
	}
}

func TestOtherCommandsHoldNoConversation(t *testing.T) {
	for _, line := range []string{
		"make|deploy", "sh|-c|claude", "claude|mcp|list", "claude|--version", "codex|-c|x=1|login", "codex|review",
		"gemini|--list-sessions", "opencode|serve", "",
	} {
		if _, ok := ParseInvocation(words(line)); ok {
			t.Errorf("%s would be run again", line)
		}
	}
}

func TestWithNoConversationAnAgentStartsWhereItDid(t *testing.T) {
	for line, want := range map[string]string{
		"claude|go": "claude", "claude|-r|old|go": "claude|-r|old", "codex|resume|old|go": "codex|resume|old",
		"codex|resume|--last|go": "codex|resume|--last",
	} {
		invocation, _ := ParseInvocation(words(line))
		if got, err := invocation.Resume(""); err != nil || strings.Join(got, "|") != want {
			t.Errorf("%s: got %q, %v", line, got, err)
		}
	}
}

func TestWhatCannotBeResumedSafelyIsRefused(t *testing.T) {
	for _, c := range [][2]string{
		{"claude", "--dangerously-skip-permissions"}, {"claude", "../../chat.jsonl"}, {"codex", "help"},
		{"claude", someID + " --bare"}, {"claude", someID + "\x00--bare"}, {"claude", someID + "\n"},
		{"claude|-p|go", ""}, {"claude|--unheard-of|word", someID},
	} {
		invocation, _ := ParseInvocation(words(c[0]))
		if got, err := invocation.Resume(c[1]); err == nil {
			t.Errorf("%q: got %q", c, got)
		}
	}
}

func TestAPromptIsToldFromAFlagsValue(t *testing.T) {
	for line, want := range map[string]bool{
		"claude|go": true, "claude|--|-go": true, "gemini|-i|go": true, "opencode|--prompt=go": true,
		"claude|--model|opus": false, "claude|--": false, "codex|resume|old": false, "opencode|web/ui": false,
	} {
		if invocation, _ := ParseInvocation(words(line)); invocation.Prompted != want {
			t.Errorf("%s: got %t", line, invocation.Prompted)
		}
	}
}
