package record

import (
	"foundry/internal/config"
	"foundry/internal/safefs"
)

// InVolumes reports whether the sandbox's files lie in the engine's volumes, so that it shares no folder with the host.
func (r Record) InVolumes() bool { return r.Storage == config.VolumeFiles }

const (
	// SessionFolder, in the folder of a sandbox that is InVolumes, has a copy of what ReadAgent needs of its home.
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
