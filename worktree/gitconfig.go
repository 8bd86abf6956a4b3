package worktree

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"foundry/state"
)

type gitConfig = config.Config

func decodeConfig(data []byte) (*gitConfig, error) {
	c := config.New()
	return c, config.NewDecoder(bytes.NewReader(data)).Decode(c)
}

func encodeConfig(c *gitConfig) ([]byte, error) {
	var out bytes.Buffer
	err := config.NewEncoder(&out).Encode(c)
	return out.Bytes(), err
}

// largestConfig bounds the config of one of foundry's own repositories.
const largestConfig = 16 << 20

func readConfig(path string) (*gitConfig, error) {
	gitDir, name := parentOf(path)
	data, err := gitDir.ReadFile(name, largestConfig)
	if err != nil {
		return nil, err
	}
	c, err := decodeConfig(data)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return c, nil
}

func editConfig(path string, edit func(*gitConfig)) error {
	c, err := readConfig(path)
	if err != nil {
		return err
	}
	edit(c)
	data, err := encodeConfig(c)
	if err != nil {
		return err
	}
	return state.WriteFile(path, data, 0o644)
}

// GuestUserConfig renders the ~/.gitconfig of a sandbox.
func GuestUserConfig(who Identity, lfs bool, reach Reach) ([]byte, error) {
	c := config.New()
	c.Section("user").SetOption("name", who.Name).SetOption("email", who.Email)
	// Docker Desktop shows shared folders as root's, whoever owns them.
	c.Section("safe").SetOption("directory", "*")
	c.Section("push").SetOption("autoSetupRemote", "true")
	c.Section("init").SetOption("defaultBranch", "main")
	addRewrites(c, reach)
	if lfs {
		c.Section("lfs").SetOption("locksverify", "false")
		c.Section("filter").Subsection("lfs").SetOption("process", "git-lfs filter-process").
			SetOption("clean", "git-lfs clean -- %f").SetOption("smudge", "git-lfs smudge -- %f").SetOption("required", "true")
	}
	return encodeConfig(c)
}

func addRemote(c *gitConfig, name, url string) {
	c.Section("remote").Subsection(name).SetOption("url", url).SetOption("fetch", "+"+heads+"*:"+remoteRefs+name+"/*")
}

func addRewrites(c *gitConfig, reach Reach) {
	rewrites := reach.rewrites()
	for _, https := range slices.Sorted(maps.Keys(rewrites)) {
		for _, other := range rewrites[https] {
			c.Section("url").Subsection(https).AddOption("insteadOf", other)
		}
	}
}
