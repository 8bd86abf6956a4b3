package agents

import (
	"strings"
	"testing"
)

func TestACodexWhoseProviderCannotWorkStartsOrSaysWhy(t *testing.T) {
	const (
		corp     = "model_provider = 'corp'\n[model_providers.corp]\n"
		meantime = "`codex -c model_provider=openai`"
		dropped  = "sends its work to its default one"
	)
	for _, c := range []struct {
		onHost        string
		inside, notes []string
	}{
		{corp + "base_url = 'https://listed.test'", []string{"model_provider = 'corp'", "name = 'corp'"}, nil},
		{
			corp + "base_url = 'https://llm.test'\nenv_key = 'K'",
			[]string{"model_provider = 'corp'", "env_key_instructions = 'On the host, export its key as K"},
			[]string{"export its key as K, and add {env: K, hosts: [llm.test]}", meantime},
		},
		{
			corp + "base_url = 'http://localhost:4000'\nenv_key = 'K'", []string{"model_provider = 'corp'"},
			[]string{"add --env K", "add --allow localhost:4000", meantime},
		},
		{corp + "wire_api = 'chat'", nil, []string{`set that to "responses"`, dropped}},
		{"[model_providers.ollama]\nname = 'Mine'", nil, []string{"rename it"}},
		{"model_provider = 'oss'", nil, []string{dropped}},
		{"model_provider = 'amazon-bedrock'\n[model_providers.amazon-bedrock.aws]", nil, []string{"AWS", dropped}},
		{"model_provider = 'ollama'", []string{"'ollama'"}, []string{"--allow localhost:11434", meantime}},
	} {
		_, file, notes := rendered(t, userWith(t, map[string]string{".codex/config.toml": c.onHost}))
		inside := file(".codex/config.toml")
		wantIn(t, c.onHost, inside, c.inside...)
		wantIn(t, c.onHost, notes, c.notes...)
		if c.inside == nil && strings.Contains(inside, "model_provider") || c.notes == nil && notes != "" {
			t.Errorf("%s: got %q and the notes %q", c.onHost, inside, notes)
		}
	}
}
