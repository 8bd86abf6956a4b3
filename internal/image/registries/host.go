package registries

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"foundry/internal/capture"
	"foundry/internal/hostprogram"
	"foundry/internal/progress"
	"foundry/state"
)

const (
	// hostCacheLife covers the settings that hostKey can't see, such as a version manager's.
	hostCacheLife = 24 * time.Hour
	hostTimeout   = 30 * time.Second
)

// OnHost returns the host's registries. It asks the tools again only when a tool, its variables or its config files
// have changed, or a day has passed. A tool that hangs or breaks is a warning, and is asked again a little later.
func OnHost(ctx context.Context, home state.Home, environ []string, report progress.Reporter) ([]Registry, error) {
	answer, err := askHost(ctx, home, environ, hostTimeout)
	answer.warn(report, "on this machine")
	return answer.Registries, err
}

func askHost(ctx context.Context, home state.Home, environ []string, timeout time.Duration) (cacheFile, error) {
	environ, err := withTrustedPath(home, environ)
	if err != nil {
		return cacheFile{}, err
	}
	key, err := hostKey(environ)
	if err != nil {
		return cacheFile{}, err
	}
	fresh := cacheFile{Key: key, Expires: time.Now().Add(hostCacheLife)}
	return cached(ctx, home, "host", fresh, func(ctx context.Context, script string) ([]byte, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		output := &capture.Head{Limit: 1 << 20}
		cmd := hostprogram.Command(ctx, nil, "/bin/sh", "-c", script)
		cmd.Env, cmd.Stdout = append(cmd.Env, environ...), output
		// A session of its own lets one signal end every tool, and keeps them off the terminal.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		// A tool may leave a daemon that holds the pipe.
		cmd.WaitDelay = time.Second
		err := cmd.Run()
		return output.Bytes(), err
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
