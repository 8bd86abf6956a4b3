package config

import (
	"slices"

	"foundry/credentials"
)

// GitHub says what a sandbox may do through GitHub's API.
type GitHub struct {
	Token   TokenSource `yaml:"token" scope:"user" enum:"gh,env,none" default:"env"`
	AllowPR bool        `yaml:"allow_pr" scope:"widens" default:"false"`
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
	MaxTokens         int64 `yaml:"max_tokens" scope:"limit" default:"0" min:"1"`
	RequestsPerMinute int64 `yaml:"requests_per_minute" scope:"limit" default:"0" min:"1"`
}

// Agents says what the agents in a sandbox start with.
type Agents struct {
	BringSettings bool `yaml:"bring_settings" scope:"widens" default:"true"`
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
