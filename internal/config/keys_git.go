package config

// GitKeys say how foundry talks to remotes.
type GitKeys struct {
	Git Git `yaml:"git" doc:"Transfers from and to git remotes."`
}

// Git holds the settings of git transfers.
type Git struct {
	Timeout Duration `yaml:"timeout" scope:"free" default:"60s" min:"1s" doc:"How long a git transfer may stay silent before it is given up."`
}
