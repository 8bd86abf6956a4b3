package services

import (
	"context"
	"fmt"
	"os"
	"path"
	"strconv"
	"sync"
)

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
