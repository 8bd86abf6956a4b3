package state

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"strings"

	"foundry/internal/fault"
)

// UserHome returns $HOME, or the account's home where the environment is
// empty, as under `env -i`.
func UserHome(getenv func(string) string) (string, error) {
	if home := getenv("HOME"); home != "" {
		return home, nil
	}
	account, err := user.Current()
	if err != nil {
		return "", fault.New(fault.Config, "find your home folder: %w", err).Hint("set HOME")
	}
	return account.HomeDir, nil
}

// ConfigFile returns the path of the user's config file, which may not exist.
func ConfigFile(getenv func(string) string) (string, error) {
	dir, err := xdgDir(getenv, "XDG_CONFIG_HOME", ".config")
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "foundry", "config.yaml"), nil
}

func xdgDir(getenv func(string) string, variable, fallback string) (string, error) {
	// The XDG specification says to ignore a relative path.
	if dir := getenv(variable); filepath.IsAbs(dir) {
		return dir, nil
	}
	home, err := UserHome(getenv)
	if err != nil {
		return "", err
	}
	return filepath.Join(home, fallback), nil
}

// Within reports whether the clean path is dir or lies below it.
func Within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// maxSocketPath is below the limit of both Linux and macOS.
const maxSocketPath = 100

// WithSocketPath calls use with a path to a unix socket that is short
// enough. The socket itself is always in dir, whatever the environment.
func WithSocketPath(dir, name string, use func(path string) error) error {
	if path := filepath.Join(dir, name); len(path) <= maxSocketPath {
		return use(path)
	}
	if runtime.GOOS == "linux" {
		folder, err := os.Open(dir)
		if err != nil {
			return err
		}
		return errors.Join(use(fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), name)), folder.Close())
	}
	short, err := os.MkdirTemp("/tmp", "foundry")
	if err != nil {
		return err
	}
	link := filepath.Join(short, "d")
	if err = os.Symlink(dir, link); err == nil {
		err = use(filepath.Join(link, name))
	}
	return errors.Join(err, os.RemoveAll(short))
}
