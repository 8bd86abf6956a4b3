package templates

import _ "embed" // for the plugin

//go:embed opencode-state.js
var openCodePlugin string

// OpenCodePlugin returns the plugin by which OpenCode reports its state.
func OpenCodePlugin() []byte { return []byte(openCodePlugin) }
