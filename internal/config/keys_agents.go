package config

import (
	"fmt"
	"regexp"
)

// AgentVersions say which version of each agent a sandbox runs.
type AgentVersions struct {
	Claude   AgentVersion `yaml:"claude" scope:"free" default:"latest"`
	Codex    AgentVersion `yaml:"codex" scope:"free" default:"latest"`
	Gemini   AgentVersion `yaml:"gemini" scope:"free" default:"latest"`
	OpenCode AgentVersion `yaml:"opencode" scope:"free" default:"latest"`
}

// Pinned returns the versions other than `latest`, by the name of the agent's program. It is nil if there is none.
func (v AgentVersions) Pinned() (pinned map[string]string) {
	for name, version := range map[string]AgentVersion{
		"claude": v.Claude, "codex": v.Codex, "gemini": v.Gemini, "opencode": v.OpenCode,
	} {
		if version == "latest" || version == "" {
			continue
		}
		if pinned == nil {
			pinned = map[string]string{}
		}
		pinned[name] = string(version)
	}
	return pinned
}

// AgentVersion is `latest`, or one exact version of an npm package.
type AgentVersion string

// Validate keeps a version from being read as a range, a URL or a path, which npm would install too.
func (v AgentVersion) Validate() error {
	const exact = `^\d{1,9}\.\d{1,9}\.\d{1,9}(-[0-9A-Za-z][0-9A-Za-z.-]{0,63})?$`
	if v != "latest" && !regexp.MustCompile(exact).MatchString(string(v)) {
		return fmt.Errorf("%q is not a version: write latest, or all three numbers, as in 2.1.30", string(v))
	}
	return nil
}
