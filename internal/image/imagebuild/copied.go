package imagebuild

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/command"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

// copiedPatterns lists the patterns that a Dockerfile's COPY and ADD take from the context, with "." wherever
// that can't be told. A pattern that it missed would fail the build, and could not hide a file from the digest.
func copiedPatterns(dockerfile []byte) (patterns []string) {
	parsed, err := parser.Parse(bytes.NewReader(dockerfile))
	// What is wrong with a Dockerfile is for the engine to say, whose parser may be another version.
	if _, _, _, setsEscape := parser.ParseDirective("escape", dockerfile); err != nil || setsEscape {
		return []string{"."}
	}
	for _, instruction := range parsed.AST.Children {
		if next := instruction.Next; strings.EqualFold(instruction.Value, command.Onbuild) && next != nil {
			instruction = next.Children[0]
		}
		fromImage := slices.ContainsFunc(instruction.Flags, isFromFlag)
		if name := strings.ToLower(instruction.Value); name != command.Copy && name != command.Add || fromImage {
			continue
		}
		// The last word is the destination.
		for word := instruction.Next; word != nil && word.Next != nil; word = word.Next {
			if strings.ContainsAny(word.Value, `$"'\`) {
				return []string{"."}
			}
			patterns = append(patterns, path.Clean("."+path.Clean("/"+word.Value)))
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

func isFromFlag(flag string) bool { return strings.HasPrefix(flag, "--from=") }

// matchesOrHolds reports whether a pattern matches the file, or a folder that holds it.
func matchesOrHolds(pattern, name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if matched, err := path.Match(pattern, name); matched || err != nil {
			return true
		}
	}
	return pattern == "."
}
