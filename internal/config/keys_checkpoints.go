package config

// CheckpointKeys say when a sandbox's work is saved unasked.
type CheckpointKeys struct {
	Checkpoints Checkpoints `yaml:"checkpoints" doc:"The checkpoints that are taken automatically."`
}

// Checkpoints holds the settings of automatic checkpoints.
type Checkpoints struct {
	Every Duration `yaml:"every" scope:"user" default:"5m" doc:"How often a checkpoint is taken while files change. 0 means never."`
	Keep  int64    `yaml:"keep" scope:"user" default:"12" min:"1" doc:"How many automatic checkpoints a sandbox keeps."`
}
