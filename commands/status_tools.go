package commands

import (
	"strings"

	"foundry/internal/toolchain"
)

func describeTools(tools []toolchain.Tool) string {
	var all []string
	for _, tool := range tools {
		text := tool.String()
		if tool.Source == toolchain.FromImage {
			text += " (the image's)"
		}
		all = append(all, text)
	}
	return strings.Join(all, ", ")
}
