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

// interrupts turns Ctrl-C into a cancelled context, so that a command can roll
// back, except while a command in a sandbox should get it instead.
type interrupts struct {
	received chan os.Signal
	diverted atomic.Pointer[chan os.Signal]
}

func (i *interrupts) watch() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	twice, again := context.WithCancel(context.Background())
	// A rollback goes on after Ctrl-C, but not for long against an engine that doesn't answer.
	bounded := backend.GiveUpAfter(backend.GiveUpAfter(ctx, ctx, 15*time.Second), twice, time.Second)
	i.received = make(chan os.Signal, 8)
	i.notify(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	// A closed pipe must be an error to handle, and not the end of a cleanup halfway.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		for received := range i.received {
			if to := i.diverted.Load(); to == nil {
				if ctx.Err() != nil {
					again()
				}
				cancel(errInterrupted)
			} else if len(*to) < cap(*to) {
				*to <- received
			}
		}
	}()
	return bounded, func() {
		signal.Stop(i.received)
		close(i.received)
		cancel(nil)
		again()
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
