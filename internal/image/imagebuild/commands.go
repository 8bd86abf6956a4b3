package imagebuild

import (
	"bytes"
	"context"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/command"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"foundry/internal/project/fileset"
)

// Commands returns the Dockerfile's RUN instructions, for a person to read.
func (r Recipe) Commands(ctx context.Context, set fileset.Set) (commands []string, err error) {
	dockerfile, err := r.dockerfile(ctx, set)
	if err != nil {
		return nil, err
	}
	parsed, unparsed := parser.Parse(bytes.NewReader(dockerfile))
	if unparsed != nil {
		// The engine's parser may be another version, and take it.
		commands = []string{"whatever the Dockerfile says, which foundry can't read: " + unparsed.Error()}
	} else {
		commands = runInstructions(parsed.AST)
	}
	return commands, nil
}

func runInstructions(file *parser.Node) (commands []string) {
	for _, instruction := range file.Children {
		if name := strings.ToLower(instruction.Value); name != command.Run && name != command.Onbuild {
			continue
		}
		text := strings.Join(strings.Fields(instruction.Original), " ")
		for _, heredoc := range instruction.Heredocs {
			text += "\n" + heredoc.Content + heredoc.Name
		}
		commands = append(commands, text)
	}
	return commands
}
