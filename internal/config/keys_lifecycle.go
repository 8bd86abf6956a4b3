package config

// Trash holds the settings of the trash.
type Trash struct {
	Keep Duration `yaml:"keep" scope:"user" default:"14d"`
}

// Checkpoints holds the settings of automatic checkpoints.
type Checkpoints struct {
	Every Duration `yaml:"every" scope:"user" default:"5m"`
	Keep  int64    `yaml:"keep" scope:"user" default:"12" min:"1"`
}
