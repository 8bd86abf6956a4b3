package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"time"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/hostpath"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/timing"
)

// The agent's report and the command's exit code are read often, and also while the sandbox is stopped or its engine
// is out of reach. So the host keeps a copy of those of a sandbox that is InVolumes, in record.SessionDir.

const (
	// sessionStamp has the time at which the reading began that last changed the copy.
	sessionStamp   = record.SessionFolder + "/read"
	sessionTimeout = 3 * time.Second
)

// FollowSession keeps the copy up to date, for as long as the gateway runs. It reports the first of a run of failures.
func FollowSession(ctx context.Context, box *record.Sandbox, report func(error)) {
	const interval = 250 * time.Millisecond
	client := Guest(box)
	// Starting a relay this often would be too much for an engine that is slow already.
	client.Connect = func(context.Context) (io.ReadWriteCloser, error) { return nil, backend.ErrNotRunning }
	for failing := false; box.InVolumes() && timing.Sleep(ctx, interval) == nil; {
		err := copySession(ctx, box, client)
		if err != nil && !failing {
			report(err)
		}
		failing = err != nil
	}
}

// CopySession brings the copy up to date now. That of a sandbox which doesn't run, or doesn't answer, stays as it is.
func CopySession(ctx context.Context, box *record.Sandbox) error {
	if !box.InVolumes() {
		return nil
	}
	client := Guest(box)
	return errors.Join(copySession(ctx, box, client), client.Close())
}

// sessionFile has no content if the file is missing.
type sessionFile struct {
	name    string
	content []byte
	written time.Time
}

func copySession(ctx context.Context, box *record.Sandbox, client *guest.Client) error {
	reading, cancel := record.AnswerWithin(ctx, box, sessionTimeout)
	defer cancel()
	began, home := time.Now(), client.Folder(reading, hostpath.GuestHome)
	var changed []sessionFile
	// The report is read last and stored first, so that it is never older than the exit code.
	for _, name := range []string{guest.SessionExit, guest.AgentReportFile} {
		now, copied := readSessionFile(home, name), readSessionFile(record.SessionDir(box), name)
		if now.written.IsZero() != copied.written.IsZero() || !bytes.Equal(now.content, copied.content) {
			changed = append([]sessionFile{now}, changed...)
		}
	}
	if home.Err() != nil || len(changed) == 0 {
		return context.Cause(ctx)
	}
	return storeSession(ctx, box, began, changed...)
}

// readSessionFile takes what can't be read for missing, as record.ReadAgent does.
func readSessionFile(in safefs.Folder, name string) sessionFile {
	content, info, err := safefs.ReadStart(in, name, guest.MaxAgentReport)
	if err != nil {
		return sessionFile{name: name}
	}
	return sessionFile{name, content, info.ModTime()}
}

// storeSession changes the copy, unless it has been changed for a reading that began later.
func storeSession(ctx context.Context, box *record.Sandbox, began time.Time, files ...sessionFile) error {
	err := box.WithLock(ctx, record.SessionLock, func() error {
		if last := record.ModifiedAfter(began, box.Path(sessionStamp)); last.After(began) && last.Before(time.Now()) {
			return nil
		}
		return safefs.In(box.Path(), func(root *safefs.Root) error {
			err := replaceWithTime(root, sessionStamp, nil, began)
			for _, file := range files {
				if name := path.Join(record.SessionFolder, file.name); file.written.IsZero() {
					err = errors.Join(err, root.RemoveAll(name))
				} else {
					err = errors.Join(err, replaceWithTime(root, name, file.content, file.written))
				}
			}
			return err
		})
	})
	// It may have been destroyed meanwhile.
	return fault.OnlyIf(!errors.Is(err, fs.ErrNotExist) && err != nil, fmt.Errorf("copy its agent's state: %w", err))
}

func replaceWithTime(root *safefs.Root, name string, content []byte, written time.Time) error {
	draft := name + ".new"
	if err := root.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	if err := root.SetModTime(draft, written); err != nil {
		return err
	}
	return root.Rename(draft, root, name)
}

// ForgetExitCode removes the exit code of a running sandbox's command, before another begins.
func ForgetExitCode(ctx context.Context, box *record.Sandbox) error {
	err := WithFolders(ctx, box, func(f Folders) error { return f.Home.RemoveAll(guest.SessionExit) })
	if err != nil || !box.InVolumes() {
		return err
	}
	return storeSession(ctx, box, time.Now(), sessionFile{name: guest.SessionExit})
}
