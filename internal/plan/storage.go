package plan

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"foundry/internal/backend"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/safefs"
)

// unsharedFor is how long an engine that didn't see the host's folders is not tried again.
const unsharedFor = 24 * time.Hour

// unsharedMark is an empty file in the cache, whose time is when an engine last didn't see the host's folders.
func unsharedMark(host *record.Host, at backend.Endpoint) string {
	return host.Home.Cache("unshared", fmt.Sprintf("%.8x", sha256.Sum256([]byte(at.Host))))
}

// ChooseFiles says where a new sandbox on an engine keeps its files.
func ChooseFiles(host *record.Host, at backend.Endpoint) (config.Files, error) {
	cfg, err := host.UserConfig()
	return chooseFiles(host, cfg, at), err
}

func chooseFiles(host *record.Host, cfg config.Config, at backend.Endpoint) config.Files {
	switch {
	case at.OnCluster():
		return config.VolumeFiles
	case cfg.Files != "":
		return cfg.Files
	// One at tcp:// may have the same folders, as it does beside a CI job.
	case at.OverSSH(), time.Since(record.ModifiedAfter(time.Time{}, unsharedMark(host, at))) < unsharedFor:
		return config.VolumeFiles
	}
	return config.SharedFiles
}

// FindingFiles runs attempt, which must leave nothing if it fails. If the current engine turns out not to see the
// host's folders, and the config leaves the choice to foundry, it runs once more, and ChooseFiles then says volumes.
// Asking the engine first would cost every other user a container.
func FindingFiles(host *record.Host, attempt func() error) error {
	unseen := attempt()
	if fault.CodeOf(unseen) != backend.CodeUnseen {
		return unseen
	}
	cfg, unread := host.UserConfig()
	at, unfound := host.Driver.Find(host.Getenv)
	if err := errors.Join(unread, unfound); err != nil {
		return errors.Join(unseen, err)
	} else if cfg.Files != "" || chooseFiles(host, cfg, at) == config.VolumeFiles {
		return unseen
	}
	dir, mark := safefs.Split(unsharedMark(host, at))
	if err := errors.Join(dir.Make(0o700), dir.WriteFile(mark, nil, 0o600)); err != nil {
		return errors.Join(unseen, err)
	}
	host.Report.Note("the engine doesn't see this machine's folders, so foundry tries again with volumes; " +
		"`files: volume` in your config goes there at once")
	err := attempt()
	if err == nil {
		return nil
	} else if fault.CodeOf(err) == CodeInVolumes {
		err = unseen // It may be only a mount of the user's that the engine doesn't see.
	}
	return errors.Join(err, dir.RemoveAll(mark))
}

// CodeInVolumes is the code for what needs a folder in common with the host, and so can't be had with volumes.
const CodeInVolumes fault.Code = "files_in_volumes"

// NeedWorktree fails for a sandbox that has none on the host. instead says what to use.
func NeedWorktree(box *record.Sandbox, instead string) error {
	if !box.InVolumes() {
		return nil
	}
	return fault.New(CodeInVolumes, "%s keeps its files in the engine's volumes, and has no folder on this machine",
		box.Name).Hint("%s", instead)
}

func checkCanMount(box *record.Sandbox) error {
	if !box.InVolumes() || len(box.Settings.Mounts) == 0 {
		return nil
	}
	const unshared = "can't mount %q: a sandbox with its files in volumes shares no folder with this machine"
	return fault.New(CodeInVolumes, unshared, box.Settings.Mounts[0].Source).
		Hint("copy it in with --copy, or later with `foundry cp`; a mount needs `files: shared` and a local engine")
}
