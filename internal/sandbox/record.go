package sandbox

import (
	"encoding/json"
	"net/netip"
	"path/filepath"
	"strings"
	"time"

	"foundry/compose"
	"foundry/internal/gatewayd"
	"foundry/internal/hostpath"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// recordVersion is the format of state.json. A foundry drops the fields that it
// doesn't know, so the version rises with each field whose loss would matter. A
// record keeps the version that it was made with until it gains such a field,
// since the gateway that an older foundry started goes on reading it.
const recordVersion = 2

// Phase is the intent that is recorded before its effects.
type Phase string

// Whoever gets the lock of a sandbox that isn't ready has found the remains of
// a killed command, and tears them down. In neither case is there work to lose:
// nothing has run yet, or the trash has it.
const (
	Creating Phase = "creating"
	Ready    Phase = "ready"
	Removing Phase = "removing"
)

// Record is state.json.
type Record struct {
	Version   int       `json:"version"`
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Phase     Phase     `json:"phase"`
	CreatedAt time.Time `json:"created_at"`
	// Stopped says that the user wants it so, whatever became of its container.
	Stopped bool `json:"stopped,omitempty"`
	// Removal is set with the phase Removing.
	Removal Removal `json:"removal,omitzero"`

	Docker   EngineRef       `json:"engine"`
	Subnet   netip.Prefix    `json:"subnet,omitzero"`
	Source   worktree.Source `json:"source"`
	Branch   string          `json:"branch"`
	Base     string          `json:"base"`
	Settings Settings        `json:"settings"`
}

// Removal says what a teardown leaves in place.
type Removal struct {
	KeepWorktree  bool `json:"keep_worktree,omitempty"`
	KeepRefs      bool `json:"keep_refs,omitempty"`
	WithoutEngine bool `json:"without_engine,omitempty"`
}

// Settings is what a sandbox was made with, and is started and restored with.
type Settings struct {
	Image    string            `json:"image"`
	ImageID  string            `json:"image_id"`
	Env      map[string]string `json:"env"`
	Labels   map[string]string `json:"labels"`
	Mounts   []hostpath.Mount  `json:"mounts"`
	Workdir  string            `json:"workdir"`
	Memory   int64             `json:"memory"`
	CPUs     float64           `json:"cpus"`
	PIDs     int64             `json:"pids"`
	Pool     netip.Prefix      `json:"pool"`
	Identity worktree.Identity `json:"identity"`
	Gateway  gatewayd.Settings `json:"gateway"`
	Needs    Needs             `json:"needs,omitzero"`
	Git      GitSettings       `json:"git"`

	// DangerousMounts records --allow-dangerous-mount, for the checks at each start.
	DangerousMounts bool `json:"dangerous_mounts,omitempty"`
}

// Sandbox is one sandbox, as its record described it when it was last read.
type Sandbox struct {
	Record
	// Damage is why state.json can't be used. Record then holds what could be recovered.
	Damage  error
	manager *Manager
}

// Manager returns the manager that opened the sandbox.
func (b *Sandbox) Manager() *Manager { return b.manager }

// Path joins parts to the sandbox's host-only folder.
func (b *Sandbox) Path(parts ...string) string {
	return filepath.Join(append([]string{b.manager.Home.Sandbox(b.Name)}, parts...)...)
}

// The files in a sandbox's folder.
const (
	stateFile    = "state.json"
	composeFile  = "compose.yaml"
	activityFile = "activity"
	// backupFile lies in the host's git directory, so that it outlives the sandbox's folder.
	backupFile = "foundry-state.json"
)

// HomeDir is the host folder that the sandbox has as its home. The sandbox writes it.
func (b *Sandbox) HomeDir() string { return b.Path("guest", "home") }

// Checkout returns the sandbox's files and git directories.
func (b *Sandbox) Checkout() worktree.Checkout {
	return worktree.Checkout{Mirror: worktree.MirrorOf(b.manager.Home, b.Source), ID: b.ID, Name: b.Name}
}

// Owner is what the sandbox's Docker resources are labelled with.
func (b *Sandbox) Owner() compose.Owner {
	owner := b.manager.owner()
	owner.ID, owner.Name = b.ID, b.Name
	return owner
}

// owner stands for all of the home's resources.
func (m *Manager) owner() compose.Owner {
	return compose.Owner{Home: m.Home.ID(), FormerHome: m.Home.FormerID()}
}

func (b *Sandbox) projectName() string {
	return strings.Join([]string{"foundry", worktree.Slug(b.Name), b.ID}, "-")
}

// Container is the name of the sandbox's container.
func (b *Sandbox) Container() string { return b.projectName() + "-" + compose.DevService }

func (b *Sandbox) save() error { return state.WriteJSON(b.Path(stateFile), b.Record) }

// commit makes the sandbox whole, after leaving a copy of its record for the
// day when state.json is damaged.
func (b *Sandbox) commit() error {
	whole := b.Record
	whole.Phase = Ready
	data, err := json.Marshal(whole)
	if err != nil {
		return err
	}
	if err := safefs.Dir(b.Checkout().AdminDir()).WriteFile(backupFile, data, 0o600); err != nil {
		return err
	}
	if err := state.WriteJSON(b.Path(stateFile), whole); err != nil {
		return err
	}
	b.Record = whole
	return nil
}
