package guest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"time"

	"foundry/internal/proctree"
)

// job is a command whose end no client has confirmed yet.
type job struct {
	spool *spool
	kill  context.CancelFunc
}

// startJob makes the guest the command's client, so that it is run and ended as any other is.
func (s *server) startJob(in startJobRequest) (*Process, error) {
	own := &Client{Connect: func(context.Context) (io.ReadWriteCloser, error) {
		near, far := net.Pipe()
		go func() { _ = s.serveStream(far) }() // a failure shows at the other end
		return near, nil
	}}
	ctx, kill := context.WithCancel(context.Background())
	limited, release := ctx, func() {}
	if in.Timeout > 0 {
		limited, release = context.WithTimeout(ctx, in.Timeout)
	}
	j := &job{spool: newSpool(s.resumeWindow), kill: func() { kill(); release() }}
	cmd := Command{
		Args: convert[string](in.Args), Env: convert[string](in.Env), Dir: string(in.Dir), Within: in.Within,
		Options: in.Options, Stdout: spoolStream{j.spool, false}, Stderr: spoolStream{j.spool, true},
	}
	if in.Stdin {
		cmd.Stdin = bytes.NewReader(in.Input)
	}
	process, err := own.Exec(limited, cmd)
	if err != nil {
		j.kill()
		return nil, errors.Join(err, own.Close())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs[in.ID] = j
	s.busy.Go(func() {
		defer j.kill()
		status, err := process.Wait()
		end := JobEnd{
			ExitStatus: status,
			Killed:     errors.Is(err, context.Canceled), TimedOut: errors.Is(err, context.DeadlineExceeded),
		}
		if errors.Is(err, ErrStillRunning) {
			end.Failure = err.Error()
		} else if err != nil && !end.Killed && !end.TimedOut {
			end.Killed = true // as Wait does with a command that it has lost
		}
		_ = own.Close() // closing a pipe can't fail
		j.spool.finish(end)
	})
	return process, nil
}

func (s *server) serveJobs() {
	s.jobs = map[processID]*job{}
	startJobCall.answer(s, func(in startJobRequest) (mark proctree.Mark, err error) {
		process, err := s.startJob(in)
		if err == nil {
			mark = process.mark
		}
		return mark, err
	})
	readJobCall.answer(s, s.readJob)
	killJobCall.answer(s, func(id processID) (none, error) {
		if j := s.job(id); j != nil {
			j.kill()
		}
		return none{}, nil
	})
}

func (s *server) job(id processID) *job {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.jobs[id]
}

func (s *server) readJob(in readJobRequest) (JobReport, error) {
	const longestWait = callTimeout - 8*time.Second
	j := s.job(in.ID)
	if j == nil {
		return JobReport{}, ErrLost
	}
	report, over := j.spool.next(in.After, longestWait)
	if over {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.jobs, in.ID)
	}
	return report, nil
}

// killJobs is for a guest that no client can reach again.
func (s *server) killJobs() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.jobs {
		j.kill()
	}
}
