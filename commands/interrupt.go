package commands

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"foundry/internal/backend"
)

var errInterrupted = errors.New("interrupted")

// interrupts turns Ctrl-C into a cancelled context, so that a command can roll back.
// While signals are diverted, they go to the user's command or to the pager instead.
type interrupts struct {
	received chan os.Signal
	diverted atomic.Pointer[chan os.Signal]
}

func (i *interrupts) watch() (_ context.Context, stop func()) {
	first, cancelFirst := context.WithCancelCause(context.Background())
	second, cancelSecond := context.WithCancel(context.Background())
	// A rollback goes on after Ctrl-C. It gives up on an engine that doesn't answer, and sooner after a second Ctrl-C.
	ctx := backend.GiveUpAfter(backend.GiveUpAfter(first, first, 15*time.Second), second, time.Second)
	i.received = make(chan os.Signal, 8)
	i.notify(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	// A write to a closed pipe must return an error, and not kill foundry in the middle of a cleanup.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		for received := range i.received {
			if to := i.diverted.Load(); to == nil {
				if first.Err() != nil {
					cancelSecond()
				}
				cancelFirst(errInterrupted)
			} else if len(*to) < cap(*to) {
				*to <- received
			}
		}
	}()
	return ctx, func() {
		signal.Stop(i.received)
		close(i.received)
		cancelFirst(nil)
		cancelSecond()
	}
}

// notify leaves SIGHUP ignored under nohup.
func (i *interrupts) notify(signals ...os.Signal) {
	for _, s := range signals {
		if s != syscall.SIGHUP || !signal.Ignored(s) {
			signal.Notify(i.received, s)
		}
	}
}

// divert sends signals to the returned channel until restore is called.
func (i *interrupts) divert() (signals <-chan os.Signal, restore func()) {
	to := make(chan os.Signal, 8)
	i.diverted.Store(&to)
	i.notify(syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)
	return to, func() { i.diverted.Store(nil) }
}
