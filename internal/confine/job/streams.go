package job

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"
)

// drainTime bounds the wait for output that a surviving process holds open, as one can on macOS.
const drainTime = 2 * time.Second

// plumbing turns streams into descriptors. A file is handed over as it is.
type plumbing struct {
	// theirs are the ends that the child gets.
	theirs  []*os.File
	outputs []*os.File
	copying sync.WaitGroup
	err     error
}

func (p *plumbing) pipe() (r, w *os.File) {
	r, w, err := os.Pipe()
	p.err = errors.Join(p.err, err)
	return r, w
}

func (p *plumbing) input(from io.Reader) *os.File {
	if file, ok := from.(*os.File); ok {
		return file
	}
	r, w := p.pipe()
	p.theirs = append(p.theirs, r)
	go func() {
		// A command need not read all of its input.
		if from != nil {
			_, _ = io.Copy(w, from)
		}
		_ = w.Close()
	}()
	return r
}

func (p *plumbing) output(to io.Writer) *os.File {
	if file, ok := to.(*os.File); ok {
		return file
	}
	r, w := p.pipe()
	p.theirs, p.outputs = append(p.theirs, w), append(p.outputs, r)
	p.copying.Go(func() {
		// The command learns of a writer's failure as it would without foundry, by a broken pipe.
		_, _ = io.Copy(to, r)
		_ = r.Close()
	})
	return w
}

// socket returns foundry's end and the child's.
func (p *plumbing) socket() (ours, theirs *os.File) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		p.err = errors.Join(p.err, err)
		return nil, nil
	}
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	// Closing it then ends a Read.
	p.err = errors.Join(p.err, syscall.SetNonblock(pair[0], true))
	ours, theirs = os.NewFile(uintptr(pair[0]), "supervisor"), os.NewFile(uintptr(pair[1]), "foundry")
	p.theirs = append(p.theirs, theirs)
	return ours, theirs
}

func (p *plumbing) handOver() (err error) {
	for _, file := range p.theirs {
		err = errors.Join(err, file.Close())
	}
	return err
}

func (p *plumbing) drain() {
	if leavesSurvivors {
		for _, output := range p.outputs {
			// This fails if the copy has ended already.
			_ = output.SetReadDeadline(time.Now().Add(drainTime))
		}
	}
	p.copying.Wait()
}
