package agents

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"foundry/credentials"
	"foundry/internal/safefs"
)

// The limits on the user's files. What is past them is skipped.
const (
	maxFileSize  = 1 << 20
	maxTotalSize = 16 << 20
	maxFiles     = 2000
)

var (
	errTooMuch  = fmt.Errorf("at most %d files and %d MB come along", maxFiles, maxTotalSize>>20)
	errTooLarge = errors.New("it is not a file of at most")
	errNotText  = errors.New("it is not text")
)

// kind says what is being copied.
type kind int

const (
	// plain is an agent's instructions, skills and the like.
	plain kind = iota
	// scripts are the user's own, which may assign a secret or name the host's home.
	scripts
	// plugin needs its hidden files too.
	plugin
)

// unlinked is the depth from which no link is followed.
const unlinked = 2

// copier brings the user's files into the home, within the limits.
type copier struct {
	Setup
	Home
	size, count int
	sources     map[string]string // the host's path of each copied file
}

// copyFromHost copies the named files and folders of the host's dir to the sandbox's folder to.
func (c *copier) copyFromHost(dir, to string, of kind, names ...string) {
	for _, name := range names {
		if dir != "" && errors.Is(c.copyEntry(filepath.Join(dir, name), path.Join(to, name), 0, of), errTooMuch) {
			c.skip("the rest of "+filepath.Join(dir, name), errTooMuch)
		}
	}
}

// copyEntry returns no error but errTooMuch.
func (c *copier) copyEntry(source, to string, depth int, of kind) error {
	// People link a folder, or one skill, from their dotfiles. A deeper link came with a skill, and may lead anywhere.
	dir, name, err := locate(source, depth < unlinked)
	var info fs.FileInfo
	if err == nil {
		info, err = dir.Lstat(name)
	}
	switch {
	case err != nil:
	case info.IsDir():
		err = c.copyFolder(source, to, depth, of)
	case !info.Mode().IsRegular():
		err = errors.New("it is a link or a special file")
	default:
		err = c.copyFile(source, to, info, of)
	}
	if errors.Is(err, errTooMuch) {
		return err
	}
	if errors.Is(err, errTooLarge) && of == plugin {
		err = fmt.Errorf("%w; if the plugin needs it, install that inside", err)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.skip(source, err)
	}
	return nil
}

func (c *copier) copyFolder(source, to string, depth int, of kind) error {
	entries, err := safefs.Dir(source).ReadDir(".")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		hidden := strings.HasPrefix(name, ".") && (of != plugin || !isPluginFile(name))
		if hidden || slices.Contains([]string{"node_modules", "__pycache__", "venv"}, name) {
			continue
		}
		if err := c.copyEntry(filepath.Join(source, name), path.Join(to, name), depth+1, of); err != nil {
			return err
		}
	}
	return nil
}

func isPluginFile(hidden string) bool {
	return strings.HasSuffix(hidden, "-plugin") ||
		slices.Contains([]string{".mcp.json", ".lsp.json", ".app.json"}, hidden)
}

func (c *copier) copyFile(source, to string, info fs.FileInfo, of kind) error {
	if credentials.IsSecretFile(path.Base(to)) {
		return errSecret
	}
	// A link may lead to a folder that a confined command can write, and from there to what it may not read.
	if c.underRun() {
		if err := c.checkPath(realPath(source)); err != nil {
			return err
		}
	}
	content, err := readFile(source, maxFileSize)
	if err != nil {
		return err
	}
	if c.count, c.size = c.count+1, c.size+len(content); c.count > maxFiles || c.size > maxTotalSize {
		return errTooMuch
	}
	if content, err = c.withoutSecrets(content); err != nil {
		return err
	}
	if of == scripts && path.Ext(to) != ".md" {
		if bytes.IndexByte(content, 0) >= 0 {
			return errNotText
		}
		if c.Secrets.InShellCommand(c.withoutPlaceholders(string(content))) {
			return errSecret
		}
		content = bytes.ReplaceAll(content, []byte(c.HostHome+"/"), []byte(c.homeVariable()+"/"))
	}
	c.Files[to], c.sources[to] = File{content, 0o644 | info.Mode()&0o111}, source
	return nil
}

// locate splits the path of one of the user's files. With follow, it takes a link for what that leads to.
func locate(path string, follow bool) (dir safefs.Dir, name string, err error) {
	if follow {
		path, err = filepath.EvalSymlinks(path)
	}
	return safefs.Dir(filepath.Dir(path)), filepath.Base(path), err
}

func readFile(path string, limit int64) ([]byte, error) {
	dir, name, err := locate(path, true)
	if err != nil {
		return nil, err
	}
	info, err := dir.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%w %d MB", errTooLarge, limit>>20)
	}
	return dir.ReadFile(name, limit)
}
