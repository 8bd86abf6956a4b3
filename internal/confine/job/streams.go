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

// descriptors turns streams into descriptors. A file is handed over as it is.
type descriptors struct {
	// childEnds are the ends that the child gets.
	childEnds []*os.File
	outputs   []*os.File
	copying   sync.WaitGroup
	err       error
}

func (p *descriptors) pipe() (r, w *os.File) {
	r, w, err := os.Pipe()
	p.err = errors.Join(p.err, err)
	return r, w
}

func (p *descriptors) input(from io.Reader) *os.File {
	if file, ok := from.(*os.File); ok {
		return file
	}
	r, w := p.pipe()
	p.childEnds = append(p.childEnds, r)
	go func() {
		// A command need not read all of its input.
		if from != nil {
			_, _ = io.Copy(w, from)
		}
		_ = w.Close()
	}()
	return r
}

func (p *descriptors) output(to io.Writer) *os.File {
	if file, ok := to.(*os.File); ok {
		return file
	}
	r, w := p.pipe()
	p.childEnds, p.outputs = append(p.childEnds, w), append(p.outputs, r)
	p.copying.Go(func() {
		// The command learns of a writer's failure as it would without foundry, by a broken pipe.
		_, _ = io.Copy(to, r)
		_ = r.Close()
	})
	return w
}

// socket returns foundry's end and the child's.
func (p *descriptors) socket() (ours, theirs *os.File) {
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
	p.childEnds = append(p.childEnds, theirs)
	return ours, theirs
}

func (p *descriptors) closeChildEnds() (err error) {
	for _, file := range p.childEnds {
		err = errors.Join(err, file.Close())
	}
	return err
}

func (p *descriptors) drain() {
	if leavesSurvivors {
		for _, output := range p.outputs {
			// This fails if the copy has ended already.
			_ = output.SetReadDeadline(time.Now().Add(drainTime))
		}
	}
	p.copying.Wait()
}
