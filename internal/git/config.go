package git

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"foundry/internal/safefs"
	"foundry/state"
)

// Setting is one line of git's config.
type Setting struct{ Scope, Key, Value string }

// Settings lists the settings whose keys match a regular expression. Of those with one key, the last is in force.
func (g Repo) Settings(ctx context.Context, keys string) (settings []Setting, err error) {
	out, err := g.Find(ctx, "config", "--null", "--show-scope", "--get-regexp", keys)
	for entry := range slices.Chunk(Fields(out), 2) {
		key, value, hasValue := strings.Cut(entry[len(entry)-1], "\n")
		if !hasValue {
			value = "true"
		}
		settings = append(settings, Setting{entry[0], key, value})
	}
	return settings, err
}

// Values returns the value in force for each key of settings.
func Values(settings []Setting) map[string]string {
	values := map[string]string{}
	for _, setting := range settings {
		values[setting.Key] = setting.Value
	}
	return values
}

// WithSecrets has git read the user's config, and adds settings that must stay off every command line. Call it once.
func (g Repo) WithSecrets(settings ...Setting) Repo {
	if g.AsUser = true; len(settings) == 0 {
		return g
	}
	// The user's own variables of this kind stay in force. An unset count reads as zero.
	n, err := strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	if err != nil {
		n = 0
	}
	for _, s := range settings {
		g = g.WithEnv(fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, s.Key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, s.Value))
		n++
	}
	return g.WithEnv(fmt.Sprintf("GIT_CONFIG_COUNT=%d", n))
}

// Config is the content of a config file.
type Config = config.Config

// LargestConfig bounds the config of one of foundry's own repositories.
const LargestConfig = 16 << 20

// DecodeConfig parses the config file of that name.
func DecodeConfig(name string, data []byte) (*Config, error) {
	c := config.New()
	if err := config.NewDecoder(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff")))).Decode(c); err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return c, nil
}

// EncodeConfig returns the text of a config file.
func EncodeConfig(c *Config) ([]byte, error) {
	var out bytes.Buffer
	err := config.NewEncoder(&out).Encode(c)
	return out.Bytes(), err
}

// ReadConfig reads the config of a git directory that only the host writes.
func ReadConfig(gitDir string) (*Config, error) {
	file := filepath.Join(gitDir, "config")
	data, err := safefs.ReadFile(file, LargestConfig)
	if err != nil {
		return nil, err
	}
	return DecodeConfig(file, data)
}

// EditConfig changes the config of a git directory that nobody else uses yet.
func EditConfig(gitDir string, edit func(*Config)) error {
	c, err := ReadConfig(gitDir)
	if err != nil {
		return err
	}
	edit(c)
	data, err := EncodeConfig(c)
	if err != nil {
		return err
	}
	return state.WriteFile(filepath.Join(gitDir, "config"), data, 0o644)
}

// AddRemote does what `git remote add` does.
func AddRemote(c *Config, name, url string) {
	c.Section("remote").Subsection(name).SetOption("url", url).SetOption("fetch", "+"+Heads+"*:"+Remotes+name+"/*")
}
