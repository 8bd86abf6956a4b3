package registries

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"foundry/internal/hostprogram"
	"foundry/state"
)

const cacheVersion = 1

type cacheFile struct {
	Version int `json:"version"`
	// Key is a hash of all that the answer depends on.
	Key        string     `json:"key"`
	Expires    time.Time  `json:"expires,omitzero"`
	Registries []Registry `json:"registries"`
}

// Runner runs a script with `sh -c` somewhere, and returns its standard output.
type Runner func(ctx context.Context, script string) ([]byte, error)

// InImage returns an image's registries. It calls run once for each image id,
// in a container that has the image's own environment.
func InImage(ctx context.Context, home state.Home, imageID string, run Runner) ([]Registry, error) {
	return cached(ctx, home, "image-"+url.QueryEscape(imageID), cacheFile{}, run)
}

// cached fills in fresh's registries, unless the stored file has its key.
func cached(ctx context.Context, home state.Home, name string, fresh cacheFile, run Runner) ([]Registry, error) {
	path := home.Cache("registries", name+".json")
	fresh.Version, fresh.Key = cacheVersion, fmt.Sprintf("%x", sha256.Sum256([]byte(script+fresh.Key)))
	if registries, ok := stored(path, fresh.Key); ok {
		return registries, nil
	}
	// Of twenty commands started at once, one asks the tools.
	err := state.WithLock(ctx, home.Lock("registries", name), nil, func() error {
		var ok bool
		if fresh.Registries, ok = stored(path, fresh.Key); ok {
			return nil
		}
		output, err := run(ctx, script)
		if err != nil {
			return fmt.Errorf("look for package registries: %w", err)
		}
		if fresh.Registries, err = Parse(output); err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		return state.WriteJSON(path, fresh)
	})
	return fresh.Registries, err
}

// stored treats a file that can't be read as a miss, since it can be made again.
func stored(path, key string) ([]Registry, bool) {
	file, err := state.ReadJSON[cacheFile](path, cacheVersion)
	return file.Registries, err == nil && file.Key == key && (file.Expires.IsZero() || time.Now().Before(file.Expires))
}

const (
	// hostCacheLife covers the settings that hostKey can't see, such as a version manager's.
	hostCacheLife = 24 * time.Hour
	hostTimeout   = 30 * time.Second
)

// OnHost returns the host's registries. It asks the tools again only when a
// tool, its variables or its config files have changed, or a day has passed.
func OnHost(ctx context.Context, home state.Home, environ []string) ([]Registry, error) {
	environ, err := withTrustedPath(home, environ)
	if err != nil {
		return nil, err
	}
	key, err := hostKey(environ)
	if err != nil {
		return nil, err
	}
	fresh := cacheFile{Key: key, Expires: time.Now().Add(hostCacheLife)}
	return cached(ctx, home, "host", fresh, func(ctx context.Context, script string) ([]byte, error) {
		slow := fmt.Errorf("a package tool gave no answer in %s", hostTimeout)
		ctx, cancel := context.WithTimeoutCause(ctx, hostTimeout, slow)
		defer cancel()
		cmd := hostprogram.Command(ctx, nil, "/bin/sh", "-c", script)
		cmd.Env = append(cmd.Env, environ...)
		// A session of its own lets one signal end every tool, and keeps them off the terminal.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		cmd.WaitDelay = time.Second
		output, err := cmd.Output()
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case errors.Is(err, exec.ErrWaitDelay): // A tool left a daemon that holds the pipe.
			return output, nil
		}
		return output, err
	})
}

// withTrustedPath keeps the script from a tool that a sandbox wrote, such as a virtual environment's pip.
func withTrustedPath(home state.Home, environ []string) ([]string, error) {
	var path string
	for _, pair := range environ {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			path = value
		}
	}
	trusted, _, err := hostprogram.PathIn(home, path)
	// An empty PATH would stand for the current folder.
	path = cmp.Or(strings.Join(trusted, string(filepath.ListSeparator)), os.DevNull)
	return append(slices.Clone(environ), "PATH="+path), err
}

// hostKey describes all that the tools' answers are known to depend on.
func hostKey(environ []string) (string, error) {
	prefixes := strings.Fields(`NPM_CONFIG_ YARN_ PNPM_CONFIG_ GOPROXY= GOSUMDB= GOENV= PIP_ UV_
		CARGO_HOME= CARGO_REGISTRIES_ GEMRC= CONDA MAMBA`)
	variables := map[string]string{}
	var lines []string
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		variables[name] = value
		upper := strings.ToUpper(pair)
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(upper, prefix) }) {
			lines = append(lines, pair)
		}
	}
	slices.Sort(lines)
	files, err := hostFiles(func(name string) string { return variables[name] })
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			lines = append(lines, fmt.Sprintf("%s %d %d", file, info.Size(), info.ModTime().UnixNano()))
		}
	}
	return strings.Join(lines, "\x00"), err
}

// hostFiles lists the places of the tools and of their config files.
func hostFiles(getenv func(string) string) ([]string, error) {
	home, err := state.UserHome(getenv)
	if err != nil {
		return nil, err
	}
	var files []string
	add := func(names string, dirs ...string) {
		for _, dir := range dirs {
			for name := range strings.FieldsSeq(names) {
				if dir != "" {
					files = append(files, filepath.Join(dir, name))
				}
			}
		}
	}
	add("npm yarn pnpm go pip pip3 uv cargo gem conda micromamba ../etc/npmrc ../go.env",
		filepath.SplitList(getenv("PATH"))...)
	add(".npmrc .yarnrc .yarnrc.yml .pip/pip.conf .gemrc .condarc .mambarc .conda/.condarc", home)
	add("go/env pip/pip.conf uv/uv.toml pnpm/rc gem/gemrc conda/.condarc",
		getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"), filepath.Join(home, "Library/Application Support"))
	add("config config.toml", getenv("CARGO_HOME"), filepath.Join(home, ".cargo"))
	add("npmrc pip.conf xdg/pip/pip.conf uv/uv.toml gemrc conda/.condarc", "/etc")
	for variable := range strings.FieldsSeq(`NPM_CONFIG_USERCONFIG npm_config_userconfig NPM_CONFIG_GLOBALCONFIG
		GOENV PIP_CONFIG_FILE UV_CONFIG_FILE GEMRC CONDARC MAMBARC`) {
		add(".", getenv(variable))
	}
	return files, nil
}
