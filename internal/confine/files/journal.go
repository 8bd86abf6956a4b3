package files

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"foundry/internal/safefs"
	"foundry/state"
)

const (
	journalVersion = 1
	// heartbeat is how often a journal's time is set, which later tells when its command last ran.
	heartbeat = time.Second
)

// journal lets another process do the quarantine of one that was killed.
type journal struct {
	Version  int             `json:"version"`
	Began    time.Time       `json:"began"`
	Dir      string          `json:"dir"`
	Rules    Rules           `json:"rules"`
	Sets     [4]pathSet      `json:"sets"`
	Known    map[string]bool `json:"known"`
	Absent   []string        `json:"absent"`
	Symlinks [][2]string     `json:"symlinks"`

	Lifted     pathSet `json:"lifted,omitempty"`
	Scratch    string  `json:"scratch,omitempty"`
	ConfigCopy string  `json:"config_copy,omitempty"`
}

// Begin completes the layout, with files in the folder scratch.
// It keeps a locked journal in the folder pending, until done is called after Quarantine.
func (g *Guard) Begin(pending, scratch string) (done func() error, err error) {
	id := rand.Text()
	g.git = gitRun{dir: g.dir, sets: g.sets, scratch: filepath.Join(state.Follow(scratch).End, id)}
	g.Trace = g.git.tracePath()
	if runtime.GOOS == "linux" {
		g.git.configCopy = g.planConfigCopy(id[:8])
	}
	j := journal{
		Version: journalVersion, Began: time.Now(), Dir: g.dir, Known: g.known, Absent: g.absent,
		Lifted: g.sets.lifted, Scratch: g.git.scratch, ConfigCopy: g.git.configCopy,
		Rules: Rules{DenyWrite: g.rules.DenyWrite, Guarded: g.rules.Guarded, Unsearched: g.rules.Unsearched},
		Sets:  [...]pathSet{g.sets.writable, g.sets.readOnly, g.sets.hidden, g.sets.readable},
	}
	for _, l := range g.links {
		j.Symlinks = append(j.Symlinks, [...]string{l.Path, l.Target})
	}
	if err := os.MkdirAll(pending, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(pending, id), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	stop := make(chan struct{})
	done = func() error {
		close(stop)
		return errors.Join(g.git.removeScratch(), os.Remove(file.Name()), file.Close())
	}
	if err := errors.Join(unix.Flock(int(file.Fd()), unix.LOCK_EX), json.NewEncoder(file).Encode(j)); err != nil {
		return nil, errors.Join(err, done())
	}
	if err := g.git.prepare(&g.Layout); err != nil {
		return nil, errors.Join(err, done())
	}
	go func() {
		for tick := time.Tick(heartbeat); ; {
			select {
			case <-stop:
				return
			case now := <-tick:
				// A missed beat is made up for by the next.
				_ = os.Chtimes(file.Name(), now, now)
			}
		}
	}()
	return done, nil
}

// Recover does the quarantine that killed processes left undone. It moves only what
// changed while their commands ran, since anything later is the user's own.
func Recover(ctx context.Context, pending, cacheDir, quarantine string) (all Findings, err error) {
	entries, err := os.ReadDir(pending)
	err = safefs.IgnoreMissing(err)
	for _, entry := range entries {
		more, failure := recoverOne(ctx, filepath.Join(pending, entry.Name()), cacheDir, quarantine)
		all.Moved, all.Warnings = append(all.Moved, more.Moved...), append(all.Warnings, more.Warnings...)
		err = errors.Join(err, failure)
	}
	return all, err
}

func recoverOne(ctx context.Context, path, cacheDir, quarantine string) (findings Findings, err error) {
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		return findings, safefs.IgnoreMissing(err)
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if held := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil; held {
		return findings, nil
	}
	// Its owner may have just finished, or not yet have taken the lock.
	info, err := os.Stat(path)
	if err != nil || info.Size() == 0 {
		return findings, safefs.IgnoreMissing(err)
	}
	var j journal
	if err := json.NewDecoder(file).Decode(&j); err != nil {
		err = fmt.Errorf("the record of a killed run is damaged, so look over what it wrote: %w", err)
		return findings, errors.Join(err, os.Remove(path))
	}
	if j.Version > journalVersion {
		return findings, nil
	}
	g := &Guard{dir: j.Dir, rules: j.Rules, known: j.Known, absent: j.Absent}
	g.sets = sets{j.Sets[0], j.Sets[1], j.Sets[2], j.Sets[3], j.Lifted}
	g.git = gitRun{dir: g.dir, sets: g.sets, scratch: j.Scratch, configCopy: j.ConfigCopy}
	g.madeByOthers = func(path string) bool {
		var stat unix.Stat_t
		if unix.Lstat(path, &stat) != nil {
			return true
		}
		changed := time.Unix(stat.Ctim.Unix())
		return changed.Before(j.Began.Add(-clockStep)) || changed.After(info.ModTime().Add(heartbeat+clockStep))
	}
	for _, l := range j.Symlinks {
		g.links = append(g.links, state.Symlink{Path: l[0], Target: l[1]})
	}
	g.planSearches(cacheDir)
	findings, err = g.Quarantine(ctx, quarantine)
	return findings, errors.Join(err, os.Remove(path))
}
