package config

import "testing"

func TestAnAgentsVersionIsLatestOrExact(t *testing.T) {
	for version, valid := range map[AgentVersion]bool{
		"latest": true, "2.1.30": true, "0.9.0-alpha.1": true,
		"": false, "2.1": false, "^2.1.30": false, "next": false, "npm:other@1.0.0": false, "1.0.0/../x": false,
	} {
		if err := version.Validate(); (err == nil) != valid {
			t.Errorf("%q: got %v", version, err)
		}
	}
	pinned := AgentVersions{Claude: "latest", Codex: "1.2.3"}.Pinned()
	if len(pinned) != 1 || pinned["codex"] != "1.2.3" {
		t.Errorf("pinned are %v", pinned)
	}
}
