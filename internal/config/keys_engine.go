package config

import "foundry/internal/backend"

// Engine holds what the user knows about their container engine.
type Engine struct {
	Accept []backend.Weakness `yaml:"accept" scope:"user"`
}
