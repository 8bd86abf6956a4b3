package config

import (
	"slices"

	"foundry/credentials"
)

// AccessKeys say what a sandbox's credentials may do, and what its agents start with.
type AccessKeys struct {
	GitHub GitHub `yaml:"github" doc:"What a sandbox may do through GitHub's API."`
	Budget Budget `yaml:"budget" doc:"Limits on the use of credentials."`
	Agents Agents `yaml:"agents" doc:"What the agents in a sandbox start with."`
}

// GitHub says what a sandbox may do through GitHub's API.
type GitHub struct {
	Token   TokenSource `yaml:"token" scope:"user" enum:"gh,env,none" default:"env" doc:"Where GitHub's token comes from: env (GH_TOKEN or GITHUB_TOKEN), gh (the login of the gh command) or none."`
	AllowPR bool        `yaml:"allow_pr" scope:"widens" default:"false" doc:"Whether a sandbox may create and edit pull requests in its own repository."`
}

// TokenSource says where GitHub's token comes from.
type TokenSource string

// The sources other than the host's variables.
const (
	tokenFromGH TokenSource = "gh"
	noToken     TokenSource = "none"
)

// Budget limits the use of credentials. Zero is no limit.
type Budget struct {
	MaxTokens         int64 `yaml:"max_tokens" scope:"limit" default:"0" min:"1" doc:"The most model tokens that a sandbox may use in its life. 0 is no limit."`
	RequestsPerMinute int64 `yaml:"requests_per_minute" scope:"limit" default:"0" min:"1" doc:"The most requests a minute with any one credential. 0 is no limit."`
}

// Agents says what the agents in a sandbox start with.
type Agents struct {
	BringSettings bool `yaml:"bring_settings" scope:"widens" default:"true" doc:"Whether your agents' instructions, settings, skills, commands and MCP servers come along."`
}

// Grants plans the credentials that these settings and the host's variables give.
func (c Config) Grants(getenv func(string) string) ([]credentials.Grant, error) {
	configured := c.Credentials
	if c.GitHub.Token == tokenFromGH {
		configured = append(Credentials{credentials.FromGH()}, configured...)
	}
	grants, err := credentials.Plan(configured, getenv)
	if c.GitHub.Token == noToken {
		grants = slices.DeleteFunc(grants, func(g credentials.Grant) bool { return g.Provider == credentials.GitHub })
	}
	for i := range grants {
		own := &grants[i].RequestsPerMinute
		if limit := int(c.Budget.RequestsPerMinute); limit > 0 && (*own == 0 || limit < *own) {
			*own = limit
		}
	}
	return grants, err
}
