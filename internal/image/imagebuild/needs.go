package imagebuild

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/command"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"foundry/internal/backend"
)

// Needs is what a Dockerfile asks of its builder.
type Needs struct {
	// Images are those that the target starts, copies or mounts from, as far as that can be told.
	Images []backend.Pull
	// Syntax is the image that is to read the Dockerfile, or "".
	Syntax   string
	Heredocs bool
	// Args are the arguments that it declares, whose values the image's history will show.
	Args []string
}

// stage is one FROM, with what its instructions refer to: images, or stages by name or number.
type stage struct {
	name string
	uses []backend.Pull
}

// ReadNeeds reads the Dockerfile of a build. One that can't be parsed is for the builder to refuse.
func ReadNeeds(request backend.Build) (needs Needs, err error) {
	var dockerfile []byte
	for archive := tar.NewReader(bytes.NewReader(request.Context)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil && isDockerfile(request, header) {
			dockerfile, err = io.ReadAll(archive)
		}
		if err != nil {
			return needs, err
		}
	}
	needs.Syntax, _, _, _ = parser.DetectSyntax(dockerfile)
	if parsed, err := parser.Parse(bytes.NewReader(dockerfile)); err == nil {
		needs.read(parsed, request)
	}
	return needs, nil
}

func isDockerfile(request backend.Build, header *tar.Header) bool {
	return header.Name == cmp.Or(request.Dockerfile, "Dockerfile")
}

func (n *Needs) read(parsed *parser.Result, request backend.Build) {
	lexer, global := shell.NewLex(parsed.EscapeToken), arguments{}
	// What can't be expanded becomes "", and is left to the builder.
	expand := func(word string) string {
		text, _, _ := lexer.ProcessWord(word, global)
		return text
	}
	var stages []stage
	for _, instruction := range parsed.AST.Children {
		n.Heredocs = n.Heredocs || len(instruction.Heredocs) > 0
		var words []string
		for word := instruction.Next; word != nil; word = word.Next {
			words = append(words, word.Value)
		}
		switch name := strings.ToLower(instruction.Value); {
		case name == command.Arg:
			for _, word := range words {
				arg, fallback, _ := strings.Cut(word, "=")
				if n.Args = append(n.Args, arg); len(stages) == 0 {
					global[arg] = cmp.Or(request.Args[arg], expand(fallback))
				}
			}
		case name == command.From && len(words) > 0:
			base := backend.Pull{Name: expand(words[0]), Platform: request.Platform}
			if chosen := cmp.Or(flagValues(instruction, "platform")...); chosen != "" {
				base.Platform = expand(chosen)
			}
			stages = append(stages, stage{uses: []backend.Pull{base}})
			if len(words) == 3 {
				stages[len(stages)-1].name = words[2]
			}
		case len(stages) > 0:
			sources := flagValues(instruction, "from")
			for _, mount := range mountsOf(instruction) {
				sources = append(sources, mount.from)
			}
			for last := &stages[len(stages)-1]; len(sources) > 0; sources = sources[1:] {
				last.uses = append(last.uses, backend.Pull{Name: expand(sources[0]), Platform: request.Platform})
			}
		}
	}
	n.Images = imagesOf(stages, request.Target)
}

// imagesOf lists the images of the stages that lead to target, or to the last.
func imagesOf(stages []stage, target string) (images []backend.Pull) {
	find := func(name string, before int) int {
		if number, err := strconv.Atoi(name); err == nil {
			return number
		}
		return slices.IndexFunc(stages[:before], func(s stage) bool { return strings.EqualFold(s.name, name) })
	}
	needed := map[int]bool{len(stages) - 1: true}
	if target != "" {
		needed = map[int]bool{find(target, len(stages)): true}
	}
	for i, s := range slices.Backward(stages) {
		for _, use := range s.uses {
			if !needed[i] || use.Name == "" || use.Name == "scratch" {
				continue
			}
			if at := find(use.Name, i); at >= 0 {
				needed[at] = true
			} else if !slices.Contains(images, use) {
				images = append(images, use)
			}
		}
	}
	return images
}

// arguments is a shell.EnvGetter.
type arguments map[string]string

func (a arguments) Get(name string) (string, bool) {
	value, set := a[name]
	return value, set
}

func (a arguments) Keys() []string { return slices.Collect(maps.Keys(a)) }

// WithoutSyntax returns the context of a build, with a Dockerfile that leaves its reading to the builder.
func WithoutSyntax(request backend.Build) ([]byte, error) {
	var out bytes.Buffer
	from, to := tar.NewReader(bytes.NewReader(request.Context)), tar.NewWriter(&out)
	for {
		header, err := from.Next()
		if errors.Is(err, io.EOF) {
			err = to.Close()
			return out.Bytes(), err
		} else if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(from)
		if err != nil {
			return nil, err
		}
		if isDockerfile(request, header) {
			if _, _, place, found := parser.DetectSyntax(content); found {
				lines, at := bytes.SplitAfter(content, []byte("\n")), max(place[0].Start.Line, 1)-1
				content = bytes.Join(slices.Delete(lines, at, at+1), nil)
			}
			header.Size = int64(len(content))
		}
		if err := to.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := to.Write(content); err != nil {
			return nil, err
		}
	}
}
