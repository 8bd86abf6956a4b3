package config

// LifecycleKeys say what happens to sandboxes over time.
type LifecycleKeys struct {
	Trash Trash `yaml:"trash" doc:"Where destroyed sandboxes wait to be restored."`
}

// Trash holds the settings of the trash.
type Trash struct {
	Keep Duration `yaml:"keep" scope:"user" default:"14d" doc:"How long a destroyed sandbox can be restored."`
}
