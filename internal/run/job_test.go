package run

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"foundry/internal/approvals"
	"foundry/internal/cmdrule"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/state"
)

func TestAJobsOutputIsBoundedAndIsReadFromAnOffset(t *testing.T) {
	const keep = 70_000
	random := rand.New(rand.NewPCG(1, 2))
	log := outputLog{dir: safefs.Dir(t.TempDir()), keep: keep}
	writer, whole, next := &outputWriter{outputLog: log}, "", int64(0)
	for round := range 60 {
		text := strings.Repeat(fmt.Sprint("é€😀", round), random.IntN(5000))
		if _, err := writer.Write([]byte(text)); err != nil {
			t.Fatal(err)
		}
		whole += text
		total, limit := int64(len(whole)), random.Int64N(40_000)
		for _, offset := range []int64{-1 - random.Int64N(keep), 0, next} {
			part, err := log.read(offset, limit, false)
			least := max(offset, total-keep, 0)
			if offset < 0 {
				least = max(least, total+offset)
			}
			next = part.start + int64(len(part.data))
			if err != nil || part.total != total || part.start < least || part.start >= least+utf8.UTFMax ||
				string(part.data) != whole[part.start:next] || !utf8.Valid(part.data) ||
				next > least+limit || next <= min(least+limit, total)-utf8.UTFMax {
				t.Fatalf("%d bytes at %d of %d: got %d to %d, %v", limit, offset, total, part.start, next, err)
			}
		}
	}
	if files, err := log.dir.ReadDir("."); len(files) != 2 || errors.Join(err, writer.Close()) != nil {
		t.Errorf("%d files are kept, %v", len(files), err)
	}
	if _, err := log.read(int64(len(whole))+1, 0, true); fault.CodeOf(err) != fault.Usage {
		t.Errorf("past the end: %v", err)
	}
}

func TestJobsAreBoundedAndOneWithoutASupervisorFails(t *testing.T) {
	ctx, box := t.Context(), &record.Sandbox{Host: &record.Host{Home: state.Home(t.TempDir())}}
	box.Name, box.ID = "box", "1"
	for id := 1; id <= maxEndedJobs+1; id++ {
		if err := os.MkdirAll(jobFolder{box, id}.path(), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	add := func() (*state.Lock, error) {
		_, alive, err := addJob(ctx, box, &storedJob{Version: jobVersion, Job: Job{State: JobRunning}})
		return alive, err
	}
	var supervisors []*state.Lock
	alive, err := add()
	for ; err == nil && len(supervisors) <= maxRunningJobs; alive, err = add() {
		supervisors = append(supervisors, alive)
	}
	if len(supervisors) != maxRunningJobs || fault.CodeOf(err) != fault.Refused {
		t.Fatalf("after %d jobs: %v", len(supervisors), err)
	}
	if ids, err := jobIDs(box); err != nil || ids[0] != 2 {
		t.Errorf("the folders are %v, %v", ids, err)
	}
	if err := supervisors[0].Unlock(); err != nil {
		t.Fatal(err)
	}
	jobs, err := Jobs(ctx, box)
	if err != nil || jobs[0].State != JobFailed || jobs[0].Error == nil || jobs[1].State != JobRunning {
		t.Errorf("got %+v, %v", jobs, err)
	}
	for _, alive := range supervisors[1:] {
		if err := alive.Unlock(); err != nil {
			t.Error(err)
		}
	}
}

func TestHowAJobEnds(t *testing.T) {
	ran, broken := Result{Attempts: 1, ExitCode: 3}, errors.New("broken")
	for want, c := range map[string]struct {
		result     Result
		err, cause error
	}{
		"exited 3 ":      {ran, nil, errKilled},
		"exited 3 no":    {ran, fault.New(fault.Refused, "no"), nil},
		"timed_out 124 ": {Result{Attempts: 1, ExitCode: ExitTimeout, TimedOut: true}, nil, nil},
		"killed ":        {Result{}, errors.Join(errKilled, context.Canceled), errKilled},
		"failed broken":  {Result{}, errors.Join(errKilled, broken), errKilled},
		"stopped ":       {Result{Attempts: 1, Stopped: true}, nil, nil},
		"stopped broken": {Result{}, errors.Join(errStopped, broken), errStopped},
	} {
		var job Job
		job.end(c.result, c.err, c.cause)
		got := string(job.State) + " "
		if job.ExitCode != nil {
			got += fmt.Sprint(*job.ExitCode, " ")
		}
		if job.Error != nil {
			got += job.Error.Message
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARefusalSaysWhatCausedIt(t *testing.T) {
	for _, c := range []struct {
		approval Approval
		rule     cmdrule.Decision
		answer   approvals.Answer
		want     fault.Refuser
	}{
		{OnRequest, cmdrule.Forbid, approvals.Once, fault.ByRule},
		{Never, cmdrule.Prompt, approvals.Once, fault.ByRule},
		{OnRequest, cmdrule.Prompt, approvals.Deny, fault.ByPerson},
		{OnRequest, cmdrule.Prompt, approvals.Abort, fault.ByPerson},
		{OnRequest, cmdrule.Prompt, "", fault.ByNobody},
		{OnRequest, cmdrule.Prompt, approvals.Once, ""},
	} {
		b := newBench(t, c.approval, c.answer)
		// Redaction rewords a refusal that quotes this.
		b.rules = []cmdrule.Rule{{Prefix: []string{"make"}, Decision: c.rule, Reason: "ask ada@example.com"}}
		_, err := b.run(t, Request{Args: []string{"make"}, Redact: true, Capture: true})
		if got := fault.RefuserOf(err); got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestAClientsVariablesAreJudgedWithItsCommand(t *testing.T) {
	b := newBench(t, Untrusted, approvals.ForSandbox)
	var prompts []int
	for _, env := range [][]string{nil, {"PATH=."}, {"PATH=."}, {"PATH=bin"}} {
		b.ending(t, Request{Args: []string{"ls"}, Env: env, JudgeEnv: true})
		prompts = append(prompts, len(b.asked))
	}
	if fmt.Sprint(prompts) != "[0 1 1 2]" {
		t.Errorf("the prompts so far were %v", prompts)
	}
}
