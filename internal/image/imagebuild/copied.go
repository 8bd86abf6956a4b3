package imagebuild

import (
	"bytes"
	"encoding/csv"
	"path"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/command"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

// copiedPatterns lists the patterns that a Dockerfile's COPY, ADD and RUN --mount take from the context, with "."
// where that can't be told. A pattern that it missed would fail the build, and could not hide a file from the digest.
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
		for _, source := range contextSources(instruction) {
			// In COPY --parents, ** stands for any number of folders.
			if strings.ContainsAny(source, `$"'\`) || strings.Contains(source, "**") {
				return []string{"."}
			}
			patterns = append(patterns, path.Clean("."+path.Clean("/"+source)))
		}
	}
	slices.Sort(patterns)
	return slices.Compact(patterns)
}

// contextSources lists the paths of the context that one instruction reads, as it spells them.
func contextSources(instruction *parser.Node) (sources []string) {
	switch strings.ToLower(instruction.Value) {
	case command.Run:
		for _, mount := range mountsOf(instruction) {
			if mount.from == "" && !slices.Contains([]string{"cache", "tmpfs", "secret", "ssh"}, mount.kind) {
				sources = append(sources, mount.source)
			}
		}
	case command.Copy, command.Add:
		if len(flagValues(instruction, "from")) > 0 {
			return nil
		}
		// The last word is the destination.
		for word := instruction.Next; word != nil && word.Next != nil; word = word.Next {
			if !strings.HasPrefix(word.Value, "<<") {
				sources = append(sources, word.Value)
			}
		}
	}
	return sources
}

func flagValues(instruction *parser.Node, name string) (values []string) {
	for _, flag := range instruction.Flags {
		if value, ok := strings.CutPrefix(flag, "--"+name+"="); ok {
			values = append(values, value)
		}
	}
	return values
}

// mount is a RUN's --mount. With nothing set, it is the whole context.
type mount struct{ kind, from, source string }

func mountsOf(instruction *parser.Node) (mounts []mount) {
	for _, text := range flagValues(instruction, "mount") {
		var found mount
		// What can't be read has no fields.
		fields, _ := csv.NewReader(strings.NewReader(text)).Read()
		for _, field := range fields {
			switch key, value, _ := strings.Cut(field, "="); strings.ToLower(key) {
			case "type":
				found.kind = strings.ToLower(value)
			case "from":
				found.from = value
			case "source", "src":
				found.source = value
			}
		}
		mounts = append(mounts, found)
	}
	return mounts
}

// matchesOrHolds reports whether a pattern matches the file, or a folder that holds it.
func matchesOrHolds(pattern, name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if matched, err := path.Match(pattern, name); matched || err != nil {
			return true
		}
	}
	return pattern == "."
}
