package record

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"strings"
	"time"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/safefs"
	"foundry/state"
	"foundry/worktree"
)

// Version is the format of state.json. A foundry drops the fields that it
// doesn't know, so the version rises with each field whose loss would matter. A
// record keeps the version that it was made with until it gains such a field,
// since the gateway that an older foundry started goes on reading it.
const Version = 3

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
	// SetUpFailed marks a sandbox that was kept although its set-up failed.
	SetUpFailed bool `json:"setup_failed,omitempty"`
	// Removal is set with the phase Removing.
	Removal Removal `json:"removal,omitzero"`

	Docker   EngineRef       `json:"engine"`
	Subnet   netip.Prefix    `json:"subnet,omitzero"`
	Source   worktree.Source `json:"source"`
	Branch   string          `json:"branch"`
	Base     string          `json:"base"`
	Settings Settings        `json:"settings"`
	// Storage is where its files lie. It is empty in a record that is older than the field, so ask InVolumes.
	Storage config.Files `json:"files,omitempty"`

	// Target is the branch that the work is meant for, spelled as for `new --from`. It is empty in a record that is
	// older than the field, so read it through sandbox.Target.
	Target string `json:"target,omitempty"`
	// Flags is the part of a plan.Request that a rebuild keeps. It is nil in a record that is older than the field.
	Flags json.RawMessage `json:"flags,omitempty"`
	// ProjectCommit is the commit from which a rebuild has read the project's settings. Before that it is Base.
	ProjectCommit string `json:"project_commit,omitempty"`
}

// Removal says what a teardown leaves in place.
type Removal struct {
	KeepWorktree  bool `json:"keep_worktree,omitempty"`
	KeepRefs      bool `json:"keep_refs,omitempty"`
	WithoutEngine bool `json:"without_engine,omitempty"`
	// KeepVolumes says that the trash lacks what they hold, so that prune must leave them too.
	KeepVolumes bool `json:"keep_volumes,omitempty"`
}

// Sandbox is one sandbox, as its record described it when it was last read.
type Sandbox struct {
	Record
	// Damage is why state.json can't be used. Record then holds what could be recovered.
	Damage error
	Host   *Host
}

// Owner is what the sandbox's Docker resources are labelled with.
func (box *Sandbox) Owner() backend.Owner {
	owner := box.Host.Owner()
	owner.ID, owner.Name = box.ID, box.Name
	return owner
}

// Owner stands for all of the home's resources.
func (host *Host) Owner() backend.Owner {
	return backend.Owner{Home: host.Home.ID(), FormerHome: host.Home.FormerID()}
}

// ProjectName begins the names of all the sandbox's resources.
func (box *Sandbox) ProjectName() string {
	return strings.Join([]string{"foundry", worktree.Slug(box.Name), box.ID}, "-")
}

// Container is the name of the sandbox's container.
func (box *Sandbox) Container() backend.ID { return box.ServiceContainer(backend.MainName) }

// Save writes state.json.
func (box *Sandbox) Save() error { return state.WriteJSON(box.Path(StateFile), box.Record) }

// SaveReady makes the sandbox whole, after leaving a copy of its record for the
// day when state.json is damaged.
func (box *Sandbox) SaveReady() error {
	whole := box.Record
	whole.Phase = Ready
	data, err := json.Marshal(whole)
	if err != nil {
		return err
	}
	if err := safefs.Dir(box.Checkout().HostGitDir()).WriteFile(BackupFile, data, 0o600); err != nil {
		return err
	}
	if err := markUnsaved(box.Host.Home, box.Record); err != nil {
		return err
	}
	if err := state.WriteJSON(box.Path(StateFile), whole); err != nil {
		return err
	}
	box.Record = whole
	return nil
}

// ServiceContainer is the name of a service's container.
func (box *Sandbox) ServiceContainer(name string) backend.ID {
	return backend.ContainerID(box.ProjectName(), name)
}

// ServiceNames lists the sandbox's services.
func (r *Record) ServiceNames() (names []string) {
	for _, service := range r.Settings.Project.Services {
		names = append(names, service.Name)
	}
	return names
}

// SettingsCommit is the commit from which the project's settings were read.
func (r *Record) SettingsCommit() string { return cmp.Or(r.ProjectCommit, r.Base) }
