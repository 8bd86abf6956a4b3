package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"foundry/internal/audit"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
)

const (
	jobFile    = "job.json"
	jobVersion = 1

	maxRunningJobs = 16
	maxEndedJobs   = 32
)

// storedJob is written by the job's supervisor, when an attempt starts and at the end.
type storedJob struct {
	Version    int `json:"version"`
	Supervisor int `json:"supervisor"`
	// Keep is how many bytes of the output can be read.
	Keep int64 `json:"keep"`
	// Handover is set while the job can outlast its supervisor, and orphaned if it has.
	Handover *handover `json:"handover,omitempty"`
	orphaned bool
	Job
}

// jobFolder holds a job's record and output, where the sandbox can't reach them.
type jobFolder struct {
	box *record.Sandbox
	id  int
}

func (f jobFolder) path(parts ...string) string {
	return f.box.Path(append([]string{record.JobsFolder, strconv.Itoa(f.id)}, parts...)...)
}

// lockPath is held by the supervisor for as long as it lives.
func (f jobFolder) lockPath() string {
	return f.box.Host.Home.Lock("job", fmt.Sprint(f.box.ID, "-", f.id))
}

func (f jobFolder) output(stored storedJob) outputLog {
	return outputLog{dir: safefs.Dir(f.path()), keep: stored.Keep}
}

// save leaves it at that if the sandbox has been destroyed.
func (f jobFolder) save(stored storedJob) error {
	return safefs.IgnoreMissing(state.WriteJSON(f.path(jobFile), stored))
}

func (f jobFolder) remove() error {
	return safefs.Dir(f.box.Path(record.JobsFolder)).RemoveAll(strconv.Itoa(f.id))
}

func jobIDs(box *record.Sandbox) (ids []int, err error) {
	entries, err := safefs.Dir(box.Path()).ReadDir(record.JobsFolder)
	for _, entry := range entries {
		if id, other := strconv.Atoi(entry.Name()); other == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, safefs.IgnoreMissing(err)
}

// read returns the job as it stands. If it runs, ifRunning, which may be nil, gets the id of its living supervisor.
func (f jobFolder) read(ctx context.Context, ifRunning func(supervisor int) error) (stored storedJob, err error) {
	err = f.box.WithLock(ctx, record.JobsLock, func() (err error) {
		stored, err = f.readLocked()
		if err == nil && stored.State == JobRunning && !stored.orphaned && ifRunning != nil {
			err = ifRunning(stored.Supervisor)
		}
		return err
	})
	if err == nil && stored.orphaned {
		if err = errors.Join(f.findSupervisor(ctx), context.Cause(ctx)); err == nil {
			return f.read(ctx, ifRunning)
		}
	}
	if err == nil {
		stored.OutputBytes, err = f.output(stored).size()
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fault.New(fault.NotFound, "%s has no job %d", f.box.Name, f.id).
			Hint("`foundry jobs %s` lists those that it has", f.box.Name)
	}
	return stored, err
}

// readLocked gives a job that has ended with its supervisor its end.
func (f jobFolder) readLocked() (storedJob, error) {
	// A supervisor writes the end before it lets go.
	alive, err := state.IsHeld(f.lockPath())
	if err != nil {
		return storedJob{}, err
	}
	stored, err := state.ReadJSON[storedJob](f.path(jobFile), jobVersion)
	if fault.CodeOf(err) == state.CodeDamaged {
		return storedJob{Job: Job{ID: f.id, State: JobFailed, Error: fault.Summarize(err)}}, nil
	} else if err != nil || alive || stored.State != JobRunning {
		return stored, err
	} else if stored.orphaned = stored.Handover != nil; stored.orphaned {
		return stored, nil
	}
	stored.State, stored.EndedAt = JobFailed, new(time.Now().UTC())
	stored.Error = fault.Summarize(errors.New("the foundry process that looked after the job has ended, " +
		"and a job that is read-only or has not started ends with it"))
	event := audit.Event{Kind: audit.Exec, Detail: fmt.Sprintf("job %d has lost its supervisor", f.id)}
	return stored, errors.Join(f.save(stored), audit.Append(f.box.Path(), event))
}

// addJob gives a job the next id, and stores it. The caller is its supervisor until it unlocks alive.
func addJob(ctx context.Context, box *record.Sandbox, stored *storedJob) (f jobFolder, alive *state.Lock, err error) {
	err = box.WithLock(ctx, record.JobsLock, func() error {
		id, err := makeRoomForJob(box)
		if err != nil {
			return err
		}
		f, stored.ID = jobFolder{box, id}, id
		if alive, err = state.Acquire(ctx, f.lockPath(), nil); err != nil {
			return err
		}
		if err = safefs.Dir(box.Path()).MkdirAll(record.JobsFolder + "/" + strconv.Itoa(id)); err == nil {
			err = state.WriteJSON(f.path(jobFile), stored)
		}
		if err != nil {
			return errors.Join(err, f.remove(), alive.Unlock())
		}
		return nil
	})
	return f, alive, err
}

// makeRoomForJob forgets the oldest jobs that have ended, and returns the next id.
func makeRoomForJob(box *record.Sandbox) (next int, err error) {
	ids, err := jobIDs(box)
	if err != nil {
		return 0, err
	}
	var ended []jobFolder
	for _, id := range ids {
		f := jobFolder{box, id}
		if stored, err := f.readLocked(); safefs.IgnoreMissing(err) != nil {
			return 0, err
		} else if stored.State != JobRunning {
			ended = append(ended, f)
		}
		next = id
	}
	if len(ids)-len(ended) >= maxRunningJobs {
		return 0, fault.New(fault.Refused, "%s runs %d jobs already, which is the most", box.Name, maxRunningJobs).
			Hint("wait for one, or kill one; `foundry jobs %s` lists them", box.Name)
	}
	for _, f := range ended[:max(0, len(ended)-maxEndedJobs)] {
		err = errors.Join(err, f.remove())
	}
	return next + 1, err
}
