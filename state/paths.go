package state

import (
	"os/user"
	"path/filepath"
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
