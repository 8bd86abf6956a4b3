package services

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"sync"

	"go.yaml.in/yaml/v3"

	"foundry/internal/parse"
	"foundry/internal/project/fileset"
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
func (p *project) prepare(ctx context.Context, name string, text []byte) (_ []byte, includes []inclusion, err error) {
	if text == nil {
		if text, err = p.readText(ctx, p.source.Set, name); err != nil {
			return nil, nil, err
		}
	}
	documents, err := parse.YAML(text, &p.budget)
	if err = cmp.Or(err, p.budget.Spend(parse.Size{Bytes: len(text)})); err != nil {
		return nil, nil, p.in(name, err)
	}
	if len(documents) == 0 {
		return nil, nil, fmt.Errorf("%s is empty", name)
	}
	if p.opened += len(documents); p.opened > maxFiles {
		return nil, nil, fmt.Errorf("with %s, it refers to more than %d compose files", name, maxFiles)
	}
	rewritten := false
	for _, document := range documents {
		top := document.Content[0]
		if list := child(top, "include"); list != nil {
			more, err := p.includes(list, path.Dir(name))
			if err != nil {
				return nil, nil, p.in(name, fmt.Errorf("include: %w", err))
			}
			includes, *list, rewritten = append(includes, more...), yaml.Node{Kind: yaml.SequenceNode}, true
		}
		rewritten = makeExtendsAbsolute(top, path.Join(fileset.Top(p.source.Set), path.Dir(name))) || rewritten
	}
	if err := p.measure(ctx, name, documents); err != nil {
		return nil, nil, p.in(name, err)
	}
	if !rewritten {
		// The lines in compose-go's errors are then the file's own.
		return text, nil, nil
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	for _, document := range documents {
		if err := encoder.Encode(document); err != nil {
			return nil, nil, err
		}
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

func makeExtendsAbsolute(node *yaml.Node, dir string) (changed bool) {
	if file := child(child(node, "extends"), "file"); file != nil {
		if name := parse.Follow(file); name.Kind == yaml.ScalarNode && !path.IsAbs(name.Value) {
			file.Kind, file.Tag, file.Value = yaml.ScalarNode, "!!str", path.Join(dir, name.Value)
			changed = true
		}
	}
	for _, inner := range node.Content {
		changed = makeExtendsAbsolute(inner, dir) || changed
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

// baseFiles loads every file that `extends` names, so that compose-go's
// own loader, which would open the host's, never does.
type baseFiles struct {
	*project
	// copies maps a file's name to where compose-go finds it.
	copies map[string]string
}

func (b baseFiles) Accept(string) bool { return true }

func (b baseFiles) Dir(spelling string) string { return path.Dir(b.absolute(spelling)) }

func (b baseFiles) Load(ctx context.Context, spelling string) (string, error) {
	name, err := b.baseFile(spelling)
	if err != nil {
		return "", fmt.Errorf("extends: %w", err)
	}
	if copied, done := b.copies[name]; done {
		return copied, context.Cause(ctx)
	}
	content, _, err := b.prepare(ctx, name, nil)
	if err != nil {
		return "", err
	}
	b.copies[name], err = b.scratch.write(ctx, path.Join(strconv.Itoa(b.opened), name), content)
	return b.copies[name], err
}

func (p *project) absolute(spelling string) string {
	if path.IsAbs(spelling) {
		return spelling
	}
	return path.Join(p.dir, spelling)
}

func (p *project) baseFile(spelling string) (string, error) {
	return p.resolve(".", p.absolute(spelling))
}

// scratch is a temporary folder, made on first use. A load that timed out may still try to write to it.
type scratch struct {
	mu  sync.Mutex
	dir string
}

func (s *scratch) write(ctx context.Context, name string, content []byte) (file string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err = context.Cause(ctx); err == nil && s.dir == "" {
		s.dir, err = os.MkdirTemp("", "foundry-compose-")
	}
	if err != nil {
		return "", err
	}
	file = path.Join(s.dir, name)
	if err := os.MkdirAll(path.Dir(file), 0o700); err != nil {
		return "", err
	}
	return file, os.WriteFile(file, content, 0o600)
}

func (s *scratch) remove() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return os.RemoveAll(s.dir)
}
