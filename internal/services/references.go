package services

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	"go.yaml.in/yaml/v3"

	"foundry/internal/fileset"
)

// inclusion is a project within a source: the source itself, or what it includes.
type inclusion struct {
	files []string
	dir   string
	// envFiles is nil for the .env in dir, if there is one.
	envFiles []string
}

// prepare reads a compose file, unless text stands for it. It takes the includes
// out, which compose-go would read from the host, and makes the paths of
// `extends` absolute, since baseFiles isn't told which file has one.
func (l *loading) prepare(ctx context.Context, name string, text []byte) (content []byte, includes []inclusion, err error) {
	if l.opened++; l.opened > mostFiles {
		return nil, nil, fmt.Errorf("it refers to more than %d compose files, or %s includes itself", mostFiles, name)
	}
	if text == nil {
		if text, err = fileset.ReadText(ctx, l.source.Set, name); err != nil {
			return nil, nil, err
		}
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	rewritten := false
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, nil, err
		}
		top := document.Content[0]
		if list := child(top, "include"); list != nil {
			more, err := l.includes(list, path.Dir(name))
			if err != nil {
				return nil, nil, fmt.Errorf("include: %w", err)
			}
			includes, *list, rewritten = append(includes, more...), yaml.Node{Kind: yaml.SequenceNode}, true
		}
		rewritten = anchorExtends(top, path.Join(fileset.Top(l.source.Set), path.Dir(name))) || rewritten
		if top.ShortTag() == "!!null" {
			continue
		}
		if err := encoder.Encode(&document); err != nil {
			return nil, nil, err
		}
	}
	if out.Len() == 0 {
		return nil, nil, fmt.Errorf("%s is empty", name)
	}
	if !rewritten {
		// The lines in compose-go's errors are then the file's own.
		return text, nil, nil
	}
	err = encoder.Close()
	return out.Bytes(), includes, err
}

func child(node *yaml.Node, key string) *yaml.Node {
	if node != nil && node.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].Value == key {
				return pair[1]
			}
		}
	}
	return nil
}

func anchorExtends(node *yaml.Node, dir string) (changed bool) {
	if file := child(child(node, "extends"), "file"); file != nil && !path.IsAbs(file.Value) {
		file.Value, changed = path.Join(dir, file.Value), true
	}
	for _, inner := range node.Content {
		changed = anchorExtends(inner, dir) || changed
	}
	return changed
}

func (l *loading) includes(list *yaml.Node, dir string) (includes []inclusion, err error) {
	if list.Kind != yaml.SequenceNode {
		return nil, errors.New("it needs a list")
	}
	for _, item := range list.Content {
		files, filesErr := l.names(cmp.Or(child(item, "path"), item), dir)
		envFiles, envErr := l.names(child(item, "env_file"), dir)
		dirs, dirErr := l.names(child(item, "project_directory"), dir)
		if err := cmp.Or(filesErr, envErr, dirErr); err != nil {
			return nil, err
		}
		includes = append(includes, inclusion{files, append(dirs, path.Dir(files[0]))[0], envFiles})
	}
	return includes, nil
}

// names resolves a path, or a list of at least one.
func (l *loading) names(node *yaml.Node, dir string) (names []string, err error) {
	if node == nil {
		return nil, nil
	}
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode && len(node.Content) > 0 {
		items = node.Content
	}
	for _, item := range items {
		if item.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("line %d needs a path", item.Line)
		}
		name, err := l.resolve(dir, item.Value)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

func (l *loading) resolve(dir, spelling string) (string, error) {
	name, inside := fileset.Resolve(l.source.Set, dir, spelling)
	if !inside {
		return "", fmt.Errorf("%q lies outside %s", spelling, cmp.Or(l.source.Set.Dir(), "the repository"))
	}
	return name, nil
}

// baseFiles answers for every file that `extends` names, so that compose-go's
// own loader, which would open the host's, never does.
type baseFiles struct {
	*loading
	dir, scratch string
}

func (b *baseFiles) Accept(string) bool { return true }

func (b *baseFiles) Dir(spelling string) string { return path.Dir(b.absolute(spelling)) }

func (b *baseFiles) absolute(spelling string) string {
	if path.IsAbs(spelling) {
		return spelling
	}
	return path.Join(b.dir, spelling)
}

func (b *baseFiles) Load(ctx context.Context, spelling string) (string, error) {
	name, err := b.resolve(".", b.absolute(spelling))
	if err != nil {
		return "", fmt.Errorf("extends: %w", err)
	}
	content, _, err := b.prepare(ctx, name, nil)
	if err == nil && b.scratch == "" {
		b.scratch, err = os.MkdirTemp("", "foundry-compose-")
	}
	if err != nil {
		return "", err
	}
	copied := path.Join(b.scratch, name)
	if err := os.MkdirAll(path.Dir(copied), 0o700); err != nil {
		return "", err
	}
	return copied, os.WriteFile(copied, content, 0o600)
}
