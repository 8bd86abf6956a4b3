package commands

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/run"
	"foundry/internal/terminal"
)

type jobsOptions struct {
	offset     int64
	wait, kill bool
	timeout    time.Duration
}

func jobsCommand(env *Env) *cli.Command {
	var opts jobsOptions
	return &cli.Command{
		Name: "jobs", ArgsUsage: "NAME [JOB] [flags]", Usage: "Read, wait for or kill the jobs of exec --detach",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags: []cli.Flag{
			parsed(&opts.offset, "offset",
				"skip `N` bytes of the output, or with -N show the last N", parseOffset),
			toggle(&opts.wait, "wait", "go on until the job ends, and exit with its code"),
			parsed(&opts.timeout, "timeout", "stop waiting after `DURATION`, and leave the job running", parseDuration),
			toggle(&opts.kill, "kill", "end the job, and all that it started"),
			env.jsonFlag(),
		},
		Action: env.action(1, 2, opts.run),
	}
}

func parseOffset(value string) (int64, error) {
	offset, err := strconv.ParseInt(value, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a number of bytes", value)
	}
	return offset, nil
}

func (opts *jobsOptions) run(ctx context.Context, env *Env, args []string) error {
	id, notNumber := strconv.Atoi(append(args, "0")[1])
	switch {
	case notNumber != nil:
		return misusef("%q is not the number of a job", args[1])
	case len(args) == 1 && *opts != jobsOptions{}:
		return misusef("--offset, --wait, --timeout and --kill need a JOB")
	case opts.kill && *opts != jobsOptions{kill: true}:
		return misusef("--kill takes no --offset, --wait or --timeout")
	case opts.timeout != 0 && !opts.wait:
		return misusef("--timeout needs --wait")
	}
	box, err := env.open(ctx, args[0])
	switch {
	case err != nil:
		return err
	case len(args) == 1:
		return listJobs(ctx, env, box)
	case opts.kill:
		return killJob(ctx, env, box, id)
	}
	job, err := opts.show(ctx, env, box, id)
	if err != nil || !opts.wait {
		return fault.OnlyIf(!errors.Is(err, syscall.EPIPE), err)
	}
	if code := exitCodeOfJob(job); code != 0 {
		return &exitError{code: code}
	}
	return nil
}

func listJobs(ctx context.Context, env *Env, box *record.Sandbox) error {
	jobs, err := run.Jobs(ctx, box)
	if err != nil {
		return err
	}
	t := terminal.Table{Headings: []string{"JOB", "STATE", "EXIT", "AGE", "OUTPUT", "COMMAND"}, Shorten: []int{5}}
	for _, job := range jobs {
		code := "-"
		if job.ExitCode != nil {
			code = strconv.Itoa(*job.ExitCode)
		}
		t.Add(strconv.Itoa(job.ID), string(job.State), code, age(job.StartedAt), size(job.OutputBytes), job.Command)
	}
	const none = "%s has no jobs. `foundry exec %[1]s --detach -- COMMAND` starts one."
	printList(env, jobs, t, fmt.Sprintf(none, box.Name))
	return nil
}

func killJob(ctx context.Context, env *Env, box *record.Sandbox, id int) error {
	job, err := run.KillJob(ctx, box, id)
	if err == nil && !env.printIfJSON(job) {
		env.printer.Resultf("%s", describeJob(job))
	}
	return err
}

// show prints a job's output: as JSON at the end, or else as it comes.
func (opts *jobsOptions) show(ctx context.Context, env *Env, box *record.Sandbox, id int) (_ run.Job, err error) {
	var to io.Writer = env.printer
	plain := terminal.NewPlainText(env.printer)
	if terminal.IsTerminal(env.streams.Out) {
		to = plain
	}
	read := run.JobOutput{NextOffset: opts.offset}
	printNext := func() (err error) {
		wanted := read.NextOffset
		if read, err = run.ReadJob(ctx, box, id, wanted, 0); err != nil || env.printIfJSON(read) {
			return err
		}
		if wanted >= 0 && read.Offset > wanted {
			box.Host.Report.Note("%s of the output are no longer kept (--max-output)", size(read.Offset-wanted))
		}
		_, err = io.WriteString(to, read.Output)
		return err
	}
	if opts.wait && env.JSON {
		_, err = run.WaitForJob(ctx, box, id, opts.timeout, nil)
	} else if opts.wait {
		_, err = run.WaitForJob(ctx, box, id, opts.timeout, printNext)
	}
	if err == nil {
		err = printNext()
	}
	if err = errors.Join(err, plain.Flush()); err == nil && !env.JSON {
		for _, warning := range read.Warnings {
			env.printer.Warnf("%s", warning)
		}
		if exitCodeOfJob(read.Job) != 0 {
			sayDenials(env, read.Denials, read.OutOfMemory)
		}
		env.printer.Sayf("foundry: %s", describeJob(read.Job))
	}
	return read.Job, err
}

func describeJob(job run.Job) string {
	text := fmt.Sprintf("job %d %s", job.ID, map[run.JobState]string{
		run.JobRunning: "is still running", run.JobExited: "has exited", run.JobTimedOut: "has timed out",
		run.JobKilled: "was killed", run.JobStopped: "was stopped with its sandbox", run.JobFailed: "has failed",
	}[job.State])
	if job.State == run.JobExited && job.ExitCode != nil {
		text += fmt.Sprint(" with code ", *job.ExitCode)
	}
	if job.Error != nil {
		text += ": " + job.Error.Message
	}
	return text
}

func exitCodeOfJob(job run.Job) int {
	switch {
	case job.ExitCode != nil:
		return *job.ExitCode
	case job.State == run.JobRunning:
		return run.ExitTimeout
	case job.State == run.JobFailed:
		return exitOwnError
	}
	return 128 + int(syscall.SIGKILL)
}

// startJob is `exec --detach`.
func startJob(ctx context.Context, env *Env, box *record.Sandbox, request run.Request) error {
	// A caller may never close foundry's input.
	request.Stdin = nil
	job, err := newRunner(env, box.Host).StartJob(ctx, box, request)
	if err == nil && !env.printIfJSON(job) {
		env.printer.Printf("%d\n", job.ID)
		env.printer.Sayf("Follow it with `foundry jobs %s %d --wait`, or end it with --kill.", box.Name, job.ID)
	}
	return errors.Join(err, env.printer.Failure())
}
