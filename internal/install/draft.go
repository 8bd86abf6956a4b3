package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"foundry/internal/safefs"
)

// What one entry may hold. A hard link counts in full, as a copy makes a file of it.
const (
	largestEntry     = 32 << 30
	mostEntryFiles   = 2_000_000
	mostEntryOutputs = 10_000
)

// StatusCommand lists what an install has changed in the workspace, for Draft.Collect.
func StatusCommand() []string {
	return []string{
		"git", "status", "--porcelain", "-z", "--ignored", "--untracked-files=normal", "--no-renames",
		"--ignore-submodules",
	}
}

// Draft is an entry that is being made: the folders that a temporary container gets.
type Draft struct {
	Workspace, GitDir, Home safefs.Dir
	// Scratch is for other files that the container needs.
	Scratch safefs.Dir

	entry *Entry
	// given are foundry's own files in the home, and config is the git directory's at the start.
	given  map[string][]byte
	config []byte
}

const largestSettings = 1 << 20

// WithDraft has checkOut fill a new draft's workspace and git directory, puts given in its home, and calls use.
func WithDraft(entry *Entry, given map[string][]byte, checkOut, use func(*Draft) error) error {
	scratch := filepath.Join(entry.Dir, "checkout")
	d := &Draft{
		Workspace: safefs.Dir(filepath.Join(scratch, "files")), GitDir: safefs.Dir(filepath.Join(scratch, "git")),
		Home: safefs.Dir(filepath.Join(entry.Dir, homeFolder)), Scratch: safefs.Dir(scratch),
		entry: entry, given: given,
	}
	return safefs.WithScratch(scratch, func() (err error) {
		err = errors.Join(d.Workspace.Make(0o755), d.GitDir.Make(0o755), d.Home.Make(0o755))
		for name, content := range given {
			err = errors.Join(err, d.Home.WriteFile(name, content, 0o644))
		}
		if err == nil {
			err = checkOut(d)
		}
		if err == nil {
			d.config, err = d.GitDir.ReadFile("config", largestSettings)
		}
		if err != nil {
			return err
		}
		return use(d)
	})
}

// Collect moves a step's output into the entry, once the container is gone. status is StatusCommand's output, which
// the install may have forged: that can only spoil its own entry.
func (d *Draft) Collect(ctx context.Context, step Step, status []byte) error {
	entry, top := d.entry, safefs.Dir(d.entry.Dir)
	if step.Unpinned {
		entry.Expires = time.Now().Add(unpinnedLife)
	}
	entry.sortChanges(step, status)
	if len(entry.Outputs) > mostEntryOutputs {
		return fmt.Errorf("it leaves more than %d ignored files and folders", mostEntryOutputs)
	}
	kept := safefs.Dir(filepath.Join(entry.Dir, workspaceFolder))
	if err := kept.Make(0o755); err != nil {
		return err
	}
	for _, name := range entry.Outputs {
		if err := errors.Join(kept.MkdirAll(filepath.Dir(name)), d.Workspace.Rename(name, kept, name)); err != nil {
			return err
		}
	}
	differs := func(in safefs.Dir, name string, content []byte) bool {
		now, err := in.ReadFile(name, largestSettings)
		return err != nil || !bytes.Equal(now, content)
	}
	entry.ActsOutside = entry.ActsOutside || differs(d.GitDir, "config", d.config)
	for name, content := range d.given {
		entry.ActsOutside = entry.ActsOutside || differs(d.Home, name, content)
		if err := d.Home.RemoveAll(name); err != nil {
			return err
		}
	}
	if err := errors.Join(d.GitDir.MkdirAll("hooks"), d.GitDir.Rename("hooks", top, hooksFolder)); err != nil {
		return err
	}
	return entry.measure(ctx)
}

// sortChanges tells a step's outputs from what else it changed.
func (e *Entry) sortChanges(step Step, status []byte) {
	isOutput := func(part string) bool { return slices.Contains(step.outputs, part) }
	taken := map[string]bool{}
	// Git lists untracked folders before the ignored files in them.
	for line := range strings.SplitSeq(strings.TrimSuffix(string(status), "\x00"), "\x00") {
		code, name, _ := strings.Cut(line, " ")
		name = strings.TrimSuffix(name, "/")
		parts := strings.Split(name, "/")
		switch {
		case line == "":
		case !filepath.IsLocal(name) || name != filepath.Clean(name) || name == "." ||
			slices.ContainsFunc(parts, func(part string) bool { return strings.EqualFold(part, ".git") }):
			e.ActsOutside = true
		case slices.ContainsFunc(foldersDownTo(name), func(dir string) bool { return taken[dir] }):
		case code == "??" && slices.ContainsFunc(parts, isOutput):
			e.Outputs, taken[name] = append(e.Outputs, name), true
			e.Unignored = append(e.Unignored, ignorable(name)...)
		case code == "!!" && (step.Stated || slices.ContainsFunc(parts, isOutput)):
			e.Outputs, taken[name] = append(e.Outputs, name), true
		default:
			e.ActsOutside = true
		}
	}
}

// measure sets the size, and refuses what no sandbox should get a copy of.
func (e *Entry) measure(ctx context.Context) error {
	files := 0
	for _, folder := range []string{workspaceFolder, homeFolder, hooksFolder} {
		err := safefs.Walk(ctx, filepath.Join(e.Dir, folder), func(found safefs.Entry) error {
			files, e.Size = files+1, e.Size+safefs.DiskSize(found.Info)
			if files > mostEntryFiles || e.Size > largestEntry {
				return fmt.Errorf("it leaves more than %d GiB or %d files", largestEntry>>30, mostEntryFiles)
			}
			if found.Info.Mode()&0o400 == 0 {
				return safefs.ErrNoPermission
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
