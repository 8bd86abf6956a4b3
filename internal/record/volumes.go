package record

import (
	"foundry/internal/config"
	"foundry/internal/safefs"
	"foundry/state"
)

// InVolumes reports whether the sandbox's files lie in the engine's volumes, so that it shares no folder with the host.
func (r *Record) InVolumes() bool { return r.Storage == config.VolumeFiles }

const (
	// SessionFolder lies in the folder of a sandbox that is InVolumes. It copies what ReadAgent needs of the home.
	SessionFolder = "session"
	// SessionLock is held while that copy is changed. No lock is taken after it.
	SessionLock = "session"
)

// SessionDir is the host's folder below which the agent's report and the command's exit code lie, as in the home.
func SessionDir(box *Sandbox) safefs.Dir {
	if box.InVolumes() {
		return safefs.Dir(box.Path(SessionFolder))
	}
	return safefs.Dir(box.HomeDir())
}

// unsavedFolder has an empty file for the id of each sandbox whose volumes may hold the only copy of some work. Unlike
// a record, that outlasts a destroy without the engine, and the loss of the sandbox's folder.
const unsavedFolder = "unsaved"

func markUnsaved(home state.Home, r Record) error {
	if !r.InVolumes() {
		return nil
	}
	if err := safefs.Dir(home.Path(unsavedFolder)).Make(0o700); err != nil {
		return err
	}
	return state.WriteFile(home.Path(unsavedFolder, r.ID), nil, 0o600)
}

// HasUnsavedVolumes reports whether the volumes of the sandbox with an id may hold work. That sandbox may be gone.
func (host *Host) HasUnsavedVolumes(id string) bool {
	return ValidName(id) && safefs.Exists(host.Home.Path(unsavedFolder, id))
}

// ReleaseVolumes notes that the work in them has been saved, or that the user has given it up.
func (host *Host) ReleaseVolumes(id string) error {
	if !host.HasUnsavedVolumes(id) {
		return nil
	}
	return safefs.IgnoreMissing(safefs.Dir(host.Home.Path(unsavedFolder)).Remove(id))
}
