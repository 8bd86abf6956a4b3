package record

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	pseudo "math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"foundry/internal/fault"
	"foundry/internal/git"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

const longestName = 63

// CheckName refuses what can't name a folder, a branch and a container alike.
func CheckName(name string) error {
	if !ValidName(name) {
		return fault.New(fault.Usage, "%q is not a valid sandbox name", name).
			Hint("use up to %d letters, digits, dots, dashes and underscores, beginning with a letter or digit",
				longestName)
	}
	return nil
}

// ValidName reports whether CheckName accepts name.
func ValidName(name string) bool {
	return len(name) <= longestName && namePattern().MatchString(name) && git.CheckBranch("x/"+name) == nil
}

var namePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9][\w.-]*$`) })

// NewID returns a random id for a sandbox.
func NewID() string {
	var id [6]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

// FreshBranch returns a branch that the source doesn't have.
func FreshBranch(listing worktree.RemoteRefs, name string) string {
	moods := strings.Fields("amber bold brisk calm clever eager fair gentle glad keen kind lively lucky " +
		"merry mild neat nimble proud quick quiet rapid sharp shy sleek snug steady sunny swift tidy vivid warm wise")
	animals := strings.Fields("badger bison crane deer dove eagle falcon ferret finch fox gecko hare heron " +
		"ibis koala lark lemur lynx marten mole moose newt otter owl panda quail raven robin seal swan wren yak")
	branch := ""
	if name != "" {
		branch = "foundry/" + name
	}
	for branch == "" || listing.Branch(branch) != "" || listing.Clash(branch) != "" {
		taken := branch != ""
		branch = moods[pseudo.IntN(len(moods))] + "-" + animals[pseudo.IntN(len(animals))]
		if taken {
			branch += "-" + NewID()[:4]
		}
	}
	return branch
}

// DefaultName is <repo>-<branch>, with a number from the second one on.
func DefaultName(repo, branch string, nth int) string {
	name := worktree.Slug(repo) + "-" + worktree.Slug(branch)
	if nth == 1 {
		return name
	}
	suffix := fmt.Sprintf("-%d", nth)
	return name[:min(len(name), longestName-len(suffix))] + suffix
}

// ErrNameTaken is in the error for a name that is in use.
var ErrNameTaken = errors.New("already exists")

// NameTaken is the error for a name that a sandbox has.
func NameTaken(name string) error {
	return fault.New(fault.Exists, "a sandbox named %q %w", name, ErrNameTaken).
		Hint("join it with `foundry attach %s`, or choose another name with --name", name)
}

// ErrNoSandbox is in the error for a name that no sandbox has.
var ErrNoSandbox = errors.New("there is no sandbox")

// NotFound is the error for a name that no sandbox has.
func NotFound(name string) error {
	return fault.New(fault.NotFound, "%w named %q", ErrNoSandbox, name).
		Hint("`foundry list` shows the sandboxes, and `foundry list --trash` the destroyed ones")
}

// Names lists every name that has a folder, whatever is in it.
func (host *Host) Names() ([]string, error) {
	sandboxes, err := host.Home.Names("sandboxes")
	if err != nil {
		return nil, err
	}
	worktrees, err := host.Home.Names("worktrees")
	names := slices.DeleteFunc(slices.Concat(sandboxes, worktrees), func(name string) bool { return !ValidName(name) })
	slices.Sort(names)
	return slices.Compact(names), err
}

// HasFolder reports whether a sandbox, or a worktree that was kept, has the name.
func (host *Host) HasFolder(name string) bool {
	return safefs.Exists(host.Home.Sandbox(name)) || safefs.Exists(host.Home.Worktree(name))
}

// ReadAll loads every record, whatever its phase, and takes no lock.
func (host *Host) ReadAll() (boxes []*Sandbox, err error) {
	names, err := host.Names()
	for _, name := range names {
		if box, err := host.Read(name); err == nil {
			boxes = append(boxes, box)
		} else if !errors.Is(err, ErrNoSandbox) {
			return nil, err
		}
	}
	return boxes, err
}

// Read loads a record, and takes no lock.
func (host *Host) Read(name string) (*Sandbox, error) {
	box := &Sandbox{Record: Record{Name: name}, Host: host}
	stored, err := ReadRecord(box.Path(StateFile), name)
	if err == nil {
		box.Record = stored
		return box, nil
	}
	box.Phase = Ready
	if fault.CodeOf(err) == state.CodeNewerFormat {
		box.Damage = err
		return box, nil
	}
	return loadDamaged(box, err)
}

// ReadRecord reads state.json, or its copy, and checks that it describes the sandbox called name.
func ReadRecord(path, name string) (Record, error) {
	stored, err := state.ReadJSON[Record](path, Version)
	if err != nil {
		return Record{}, err
	}
	// A sandbox with no record at all is removed under one that has no id.
	described := ValidName(stored.ID) && ValidName(stored.Source.Key) && stored.Base != ""
	sound := stored.Phase == Removing || described && (stored.Phase == Creating || stored.Phase == Ready)
	if stored.Name != name || !sound {
		return Record{}, fault.New(state.CodeDamaged, "%s is damaged: it doesn't describe %s", path, name)
	}
	return stored, nil
}

// loadDamaged makes what it can of a name with no usable state.json.
func loadDamaged(box *Sandbox, cause error) (*Sandbox, error) {
	home := box.Host.Home
	checkout, linked, err := worktree.FindCheckout(home, box.Name)
	if err != nil {
		return nil, err
	}
	var backup Record
	noBackup := fs.ErrNotExist
	if linked {
		backup, noBackup = ReadRecord(filepath.Join(checkout.HostGitDir(), BackupFile), box.Name)
	}
	hasFiles := safefs.Exists(box.Path("guest")) || backup.InVolumes() && safefs.Exists(box.Path()) ||
		safefs.Exists(home.Worktree(box.Name)) && (!linked || !checkout.Kept())
	if !hasFiles {
		if !safefs.Exists(box.Path()) {
			return nil, NotFound(box.Name)
		}
		// The folder is made before the record, and removed after it.
		missing := errors.Is(cause, fs.ErrNotExist)
		box.Phase, box.Removal = Removing, Removal{KeepWorktree: true, WithoutEngine: missing, KeepVolumes: missing}
		return box, nil
	}
	if errors.Is(cause, fs.ErrNotExist) {
		cause = fmt.Errorf("%s is missing", box.Path(StateFile))
	}
	box.Damage = fault.New(state.CodeDamaged, "%w", cause).
		Hint("`foundry doctor --fix %[1]s` repairs it if it can; "+
			"`foundry destroy %[1]s` saves its work and removes it", box.Name)
	if noBackup == nil {
		box.Record = backup
	} else if linked {
		box.Source = checkout.Mirror.Source
	}
	return box, nil
}

// IsRewinding reports whether a rewind of the sandbox is under way, or was cut short.
func (host *Host) IsRewinding(name string) bool {
	return host.Home.HasIntent(worktree.RewindIntent, name)
}

// IsRebuilding reports whether a rebuild of the sandbox is under way, or was cut short.
func (host *Host) IsRebuilding(name string) bool {
	return host.Home.HasIntent(worktree.RebuildIntent, name)
}
