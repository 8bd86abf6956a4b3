package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/worktree"
)

// userExcludes returns the patterns that the user's git ignores beside those of
// the repository. Without them an agent's `git add -A` would commit the files of
// the user's editor, or an included .env.
func userExcludes(ctx context.Context, m *worktree.Mirror) (string, error) {
	user := git.Repo{Dir: m.WorkDir(), AsUser: true}
	var files []string
	if m.Source.Local {
		user = m.Source.User()
		own, err := user.Output(ctx, "rev-parse", "--path-format=absolute", "--git-path", "info/exclude")
		if err != nil {
			return "", err
		}
		files = append(files, own)
	}
	global, err := user.Output(ctx, "config", "--path", "--default=", "core.excludesFile")
	if err != nil {
		return "", err
	}
	if home := os.Getenv("HOME"); global == "" && home != "" {
		global = filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", "ignore")
	}
	var patterns strings.Builder
	for _, file := range append([]string{global}, files...) {
		data, err := readExcludes(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("read your git's ignore patterns: %w", err)
		}
		if len(data) > 0 {
			patterns.WriteString(strings.TrimPrefix(string(data), "\ufeff") + "\n")
		}
	}
	return patterns.String(), nil
}

// readExcludes reads a file of the user's own, which may be a symlink. One such as /dev/null holds no patterns.
func readExcludes(file string) ([]byte, error) {
	const largest = 16 << 20
	file, err := filepath.EvalSymlinks(cmp.Or(file, os.DevNull))
	if err != nil {
		return nil, err
	}
	data, err := safefs.Dir(filepath.Dir(file)).ReadFile(filepath.Base(file), largest)
	if errors.Is(err, safefs.ErrUnsafe) {
		return nil, nil
	}
	return data, err
}
