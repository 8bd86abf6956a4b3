package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"foundry/internal/safefs"
	"foundry/state"
)

type Config = config.Config

func decodeConfig(data []byte) (*Config, error) {
	c := config.New()
	return c, config.NewDecoder(bytes.NewReader(data)).Decode(c)
}

func EncodeConfig(c *Config) ([]byte, error) {
	var out bytes.Buffer
	err := config.NewEncoder(&out).Encode(c)
	return out.Bytes(), err
}

// LargestConfig bounds the config of one of foundry's own repositories.
const LargestConfig = 16 << 20

func ReadConfig(path string) (*Config, error) {
	gitDir, name := safefs.ParentOf(path)
	data, err := gitDir.ReadFile(name, LargestConfig)
	if err != nil {
		return nil, err
	}
	c, err := decodeConfig(data)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return c, nil
}

func EditConfig(path string, edit func(*Config)) error {
	c, err := ReadConfig(path)
	if err != nil {
		return err
	}
	edit(c)
	data, err := EncodeConfig(c)
	if err != nil {
		return err
	}
	return state.WriteFile(path, data, 0o644)
}

func AddRemote(c *Config, name, url string) {
	c.Section("remote").Subsection(name).SetOption("url", url).SetOption("fetch", "+"+Heads+"*:"+Remotes+name+"/*")
}

// ParseConfig reads a file of the commit that is in the format of git's config. A missing one is empty.
func (t *Tree) ParseConfig(ctx context.Context, name string) (*Config, error) {
	data, err := t.ReadFile(ctx, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// The decoder searches the sections for each line.
	const mostLines = 10 * MostSubmodules
	if bytes.Count(data, []byte("[")) > MostSubmodules {
		return nil, fmt.Errorf("%s has more sections than the limit of %d", name, MostSubmodules)
	}
	if bytes.Count(data, []byte("\n")) > mostLines {
		return nil, fmt.Errorf("%s has more lines than the limit of %d", name, mostLines)
	}
	settings, err := decodeConfig(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return settings, nil
}

// Settings returns the last value of each config key that matches pattern.
func (g Repo) Settings(ctx context.Context, pattern string) (map[string]string, error) {
	out, err := g.Output(ctx, "config", "--null", "--get-regexp", pattern)
	if err != nil && !ExitedWith(err, 1) {
		return nil, err
	}
	settings := map[string]string{}
	for _, entry := range Fields(out) {
		key, value, _ := strings.Cut(entry, "\n")
		settings[key] = value
	}
	return settings, nil
}

// WithHiddenConfig is WithConfig for values that must stay off every command line. Call it once.
func (g Repo) WithHiddenConfig(settings ...[2]string) Repo {
	// An unset count reads as zero, and git itself reports a malformed one.
	n, err := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	if err != nil {
		n = 0
	}
	for _, setting := range settings {
		g = g.WithEnv(fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, setting[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, setting[1]))
		n++
	}
	return g.WithEnv(fmt.Sprintf("GIT_CONFIG_COUNT=%d", n))
}

// The limits on the submodules of one sandbox, with theirs.
const (
	DeepestSubmodule = 8
	MostSubmodules   = 1000
)

// EachSetting visits the settings that match keys, the one that wins last.
func (g Repo) EachSetting(ctx context.Context, keys string, visit func(scope, key, value string)) error {
	out, err := g.Output(ctx, "config", "--null", "--show-scope", "--get-regexp", keys)
	if err != nil && !ExitedWith(err, 1) {
		return err
	}
	for entry := range slices.Chunk(Fields(out), 2) {
		key, value, valued := strings.Cut(entry[len(entry)-1], "\n")
		if !valued {
			value = "true"
		}
		visit(entry[0], key, value)
	}
	return nil
}
