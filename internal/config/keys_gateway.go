package config

// Gateway holds the settings of `--gateway remote`.
type Gateway struct {
	Image  string   `yaml:"image" scope:"user" pattern:"^\\w[\\w./:@-]*$" example:"my/git" default:"buildpack-deps:scm"`
	Secret string   `yaml:"secret" scope:"user" pattern:"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$" example:"model-keys"`
	Keys   []string `yaml:"keys" scope:"user"`
}
