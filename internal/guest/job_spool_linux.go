package guest

import (
	"bytes"
	"slices"
	"sync"
	"time"
)

const (
	// maxSpooled bounds the output that waits for a client. Each chunk counts as chunkCost bytes more.
	maxSpooled = 1 << 20
	chunkCost  = 64
	// longestLine is how much of a line is sure to stay in one piece.
	longestLine = 64 << 10
	gapNotice   = "[foundry: some output is missing here, since nothing read it in time]\n"
)

// spool holds a job's output until a client has confirmed it. It makes the job wait for a client that is slow, but not
// for one that is away. It leaves out and repeats only whole lines, as a client redacts no value that it gets half of.
type spool struct {
	// patience is how long a client may take to come for more.
	patience time.Duration

	mu      sync.Mutex
	changed sync.Cond
	waiting []JobChunk
	size    int
	end     *JobEnd
	// latest is the report that was last given out, and taken is when.
	latest JobReport
	taken  time.Time
	// begun has the start of each stream's unfinished line, of the output that is confirmed.
	begun map[bool][]byte
}

func newSpool(patience time.Duration) *spool {
	s := &spool{patience: patience, taken: time.Now(), begun: map[bool][]byte{}}
	s.changed.L = &s.mu
	return s
}

// await waits, with the lock held, until ready or the deadline.
func (s *spool) await(deadline time.Time, ready func() bool) {
	defer time.AfterFunc(time.Until(deadline), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.changed.Broadcast()
	}).Stop()
	for !ready() && time.Now().Before(deadline) {
		s.changed.Wait()
	}
}

type spoolStream struct {
	*spool
	stderr bool
}

func (s spoolStream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	hasRoom := func() bool { return s.size < maxSpooled }
	if !hasRoom() {
		s.await(s.taken.Add(s.patience), hasRoom)
	}
	if !hasRoom() {
		s.dropOlderHalf()
	}
	s.add(JobChunk{s.stderr, bytes.Clone(data)})
	s.changed.Broadcast()
	return len(data), nil
}

func (s *spool) add(chunk JobChunk) {
	s.size += len(chunk.Data)
	last := len(s.waiting) - 1
	if last >= 0 && s.waiting[last].Stderr == chunk.Stderr && len(s.waiting[last].Data) < longestLine {
		s.waiting[last].Data = append(s.waiting[last].Data, chunk.Data...)
	} else if len(chunk.Data) > 0 {
		s.waiting, s.size = append(s.waiting, chunk), s.size+chunkCost
	}
}

func (s *spool) dropOlderHalf() {
	older, newer := map[bool][]byte{}, s.waiting
	for ; s.size > maxSpooled/2; newer = newer[1:] {
		older[newer[0].Stderr] = append(older[newer[0].Stderr], newer[0].Data...)
		s.size -= len(newer[0].Data) + chunkCost
	}
	s.waiting, s.size = nil, 0
	for stderr, data := range older {
		first := data[:min(bytes.IndexAny(data, "\r\n")+1, longestLine)]
		if last := lastLine(data); len(first)+len(gapNotice)+len(last) < len(data) {
			data = slices.Concat(first, []byte(gapNotice), last)
		}
		s.add(JobChunk{stderr, data})
	}
	for _, chunk := range newer {
		s.add(chunk)
	}
}

func lastLine(data []byte) []byte {
	return data[max(bytes.LastIndexAny(data, "\r\n")+1, len(data)-longestLine):]
}

func (s *spool) finish(end JobEnd) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.end = &end
	s.changed.Broadcast()
}

// next is Jobs.Read. It is over once the client has confirmed the end.
func (s *spool) next(after uint64, longestWait time.Duration) (report JobReport, over bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if after == s.latest.Number {
		for _, chunk := range s.latest.Output {
			s.begun[chunk.Stderr] = bytes.Clone(lastLine(append(s.begun[chunk.Stderr], chunk.Data...)))
		}
		if s.latest.Output = nil; s.latest.End != nil {
			return s.latest, true
		}
		s.await(time.Now().Add(longestWait), func() bool {
			return len(s.waiting) > 0 || s.end != nil || after != s.latest.Number
		})
	}
	// A call of a client that is gone may have moved on meanwhile.
	if after == s.latest.Number {
		s.latest, s.taken = JobReport{after + 1, s.waiting, s.end}, time.Now()
		s.waiting, s.size = nil, 0
		s.changed.Broadcast()
	}
	if report = s.latest; after == 0 {
		begun := []JobChunk{{false, s.begun[false]}, {true, s.begun[true]}}
		report.Output = slices.Concat(begun, report.Output)
	}
	return report, false
}
