package plan

import (
	"foundry/internal/image"
	"foundry/internal/record"
	"foundry/internal/toolchain"
	"foundry/internal/toolchain/versions"
	"foundry/templates"
)

// packageToolEnv returns the variables without which Ruby and node-gyp would fail in a sandbox.
// They keep what the image has set.
func packageToolEnv(box *record.Sandbox, facts image.Facts) map[string]string {
	env := map[string]string{"GEM_HOME": templates.GemHome}
	if facts.GemHome != "" {
		// A last colon stands for Ruby's own folders.
		env["GEM_PATH"] = facts.GemHome + ":" + facts.GemPath
	}
	if node := nodeInUse(box, facts); node.Prefix != "" {
		env["npm_package_config_node_gyp_nodedir"] = node.Prefix
		// The node-gyp of older releases knows only this name, of which later releases' npm warns.
		if versions.Compare(node.Version, "24") < 0 {
			env["npm_config_nodedir"] = node.Prefix
		}
	}
	return env
}

func nodeInUse(box *record.Sandbox, facts image.Facts) image.Node {
	for _, tool := range toolchain.OnPath(box.Settings.Tools) {
		if tool.Source == toolchain.FromConda && tool.Package == "nodejs" {
			return image.Node{Prefix: tool.Prefix(), Version: tool.Version}
		}
	}
	return facts.Node
}
