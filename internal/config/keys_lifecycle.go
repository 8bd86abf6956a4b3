package config

// LifecycleKeys say what happens to sandboxes over time.
type LifecycleKeys struct {
	Trash Trash `yaml:"trash" doc:"Where destroyed sandboxes wait to be restored."`
}

// Trash holds the settings of the trash.
type Trash struct {
	Keep Duration `yaml:"keep" scope:"user" default:"14d" doc:"How long a destroyed sandbox can be restored."`
}

// CheckpointKeys say when a sandbox's work is saved unasked.
type CheckpointKeys struct {
	Checkpoints Checkpoints `yaml:"checkpoints" doc:"The checkpoints that are taken automatically."`
}

// Checkpoints holds the settings of automatic checkpoints.
type Checkpoints struct {
	Every Duration `yaml:"every" scope:"user" default:"5m" doc:"How often a checkpoint is taken while files change. 0 means never."`
	Keep  int64    `yaml:"keep" scope:"user" default:"12" min:"1" doc:"How many automatic checkpoints a sandbox keeps."`
}
