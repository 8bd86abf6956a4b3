package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/internal/timing"
)

// Git records what a branch tracks in its config, which it replaces by a rename. It does that to the target of a
// symlink, though. So the command finds a symlink to a copy in the config's place, and afterwards only the tracking is
// carried over. The copy lies in the git directory, where programs that refuse to leave a repository can follow.

const (
	// maxTracking is how many of git's keys one command may change.
	maxTracking = 300
	// configTries and configPause bound the wait for another program that writes the config.
	configTries = 10
	configPause = 50 * time.Millisecond
)

// planConfigCopy names the folder for the copy, if only its guard keeps the command from writing the config.
// A repository with no remote to track goes without.
func (g *Guard) planConfigCopy(id string) string {
	tops := workTreesAround(g.dir)
	if len(tops) == 0 {
		return ""
	}
	common := commonDirOf(gitDirOf(tops[0]))
	config := filepath.Join(common, "config")
	if g.mounted[config] == nil || g.denied[config] || g.sets.access(config) != Read ||
		g.sets.access(common) != Write || unix.Access(common, unix.W_OK) != nil ||
		!bytes.Contains(smallFile(config), []byte("[remote ")) {
		return ""
	}
	return filepath.Join(common, "foundry-run-"+id)
}

func (g *gitRun) copyConfig(layout *Layout) error {
	common, name := safefs.Split(g.configCopy)
	config, link := filepath.Join(string(common), "config"), filepath.Join(g.configCopy, "link")
	content := smallFile(config)
	layout.Links = []Link{{Path: config, Source: link}}
	// Git needs no right to write the file itself, and other programs are refused as they are without a copy.
	return errors.Join(common.WriteFile(name+"/before", content, 0o400),
		common.WriteFile(name+"/config", content, 0o400), os.Symlink(name+"/config", link))
}

// gitSettings maps each key of a config to its values.
type gitSettings map[string][]string

func parseSettings(ctx context.Context, config []byte) (gitSettings, error) {
	// From stdin git would follow includes, by which a command could have it read a hidden file, or wait on a pipe.
	listed, err := git.Repo{}.OutputWith(ctx, bytes.NewReader(config),
		"config", "--file=-", "--no-includes", "--null", "--list")
	settings := gitSettings{}
	for _, entry := range git.Fields(listed) {
		key, value, _ := strings.Cut(entry, "\n")
		settings[key] = append(settings[key], value)
	}
	return settings, err
}

// keepTracking carries over what the command has changed of the branches' upstreams, and returns the other keys.
func (g *gitRun) keepTracking(ctx context.Context) (dropped []string, err error) {
	common, name := safefs.Split(g.configCopy)
	before, beforeErr := common.ReadFile(name+"/before", maxGitConfig)
	after, afterErr := common.ReadFile(name+"/config", maxGitConfig)
	if err := errors.Join(beforeErr, afterErr); err != nil || bytes.Equal(before, after) {
		return nil, safefs.IgnoreMissing(err)
	}
	old, oldErr := parseSettings(ctx, before)
	changes, changesErr := parseSettings(ctx, after)
	if err := errors.Join(oldErr, changesErr); err != nil {
		return nil, err
	}
	for key, values := range old {
		if slices.Equal(changes[key], values) {
			delete(changes, key)
		} else if changes[key] == nil {
			changes[key] = nil
		}
	}
	for try := 1; ; try++ {
		dropped, err = g.applyTracking(ctx, filepath.Join(string(common), "config"), old, changes)
		if !errors.Is(err, errConfigBusy) || try == configTries {
			return dropped, err
		}
		if err := timing.Sleep(ctx, configPause); err != nil {
			return nil, err
		}
	}
}

// applyTracking has git edit a draft, which no command can reach.
func (g *gitRun) applyTracking(
	ctx context.Context, config string, old, changes gitSettings,
) (dropped []string, err error) {
	content, err := safefs.ReadFile(config, maxGitConfig)
	if err != nil {
		return nil, err
	}
	current, err := parseSettings(ctx, content)
	if err != nil {
		return nil, err
	}
	kept, dropped := splitTracking(old, changes, current)
	if len(kept) > maxTracking {
		return nil, fmt.Errorf("%d keys have changed, and the limit is %d", len(kept), maxTracking)
	}
	draft := filepath.Join(g.scratch, "config")
	if err := errors.Join(os.MkdirAll(g.scratch, 0o700), os.WriteFile(draft, content, 0o600)); err != nil {
		return nil, err
	}
	for _, key := range kept {
		action := "--replace-all"
		if changes[key] == nil {
			action = "--unset-all"
		}
		args := append([]string{"config", "--file=" + draft, action, "--", key}, changes[key]...)
		if err := (git.Repo{}).Run(ctx, args...); err != nil {
			return nil, err
		}
	}
	edited, err := os.ReadFile(filepath.Clean(draft))
	if err != nil || bytes.Equal(edited, content) {
		return dropped, err
	}
	return dropped, rewriteConfig(config, content, edited)
}

// splitTracking keeps a branch's upstream only if all of it is a ref of a remote that the user has.
// What the user or another run has set for that branch meanwhile stays, since a killed run may be days old.
func splitTracking(old, changes, current gitSettings) (kept, dropped []string) {
	form := regexp.MustCompile(`^(branch\.[^\x00-\x20]+\.)(remote|merge|rebase)$`)
	isRemote := func(name string) bool { return name == "." || current["remote."+name+".url"] != nil }
	isRef := regexp.MustCompile(`^refs/[^\x00-\x20\x7f~^:?*[\\]+$`).MatchString
	isRebase := func(how string) bool { return how == "true" || how == "false" || how == "merges" }
	passes := func(key string, check func(string) bool) bool {
		values, changed := changes[key]
		undisputed := slices.Equal(current[key], old[key]) || changed && slices.Equal(current[key], values)
		return undisputed && (len(values) == 0 || len(values) == 1 && check(values[0]))
	}
	valid := func(branch string) bool {
		return passes(branch+"remote", isRemote) && passes(branch+"merge", isRef) && passes(branch+"rebase", isRebase)
	}
	// Git writes a branch's remote before its ref.
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(changes))) {
		switch match := form.FindStringSubmatch(key); {
		case slices.Equal(changes[key], current[key]):
		case match != nil && valid(match[1]):
			kept = append(kept, key)
		default:
			dropped = append(dropped, key)
		}
	}
	slices.Reverse(dropped)
	return kept, dropped
}

var errConfigBusy = errors.New("another program is writing it, or has left config.lock behind")

// rewriteConfig writes in place, under git's lock. A rename would take the guard away from every other run.
func rewriteConfig(config string, old, edited []byte) (err error) {
	lock, err := os.OpenFile(filepath.Clean(config+".lock"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return errConfigBusy
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close(), os.Remove(lock.Name())) }()
	if !bytes.Equal(smallFile(config), old) {
		return errConfigBusy
	}
	file, err := os.OpenFile(filepath.Clean(config), os.O_WRONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	// With empty lines over the old end, the file is whole before it is cut too.
	padding := bytes.Repeat([]byte("\n"), max(0, len(old)-len(edited)))
	if _, err = file.Write(slices.Concat(edited, padding)); err == nil {
		err = file.Truncate(int64(len(edited)))
	}
	return errors.Join(err, file.Close())
}
