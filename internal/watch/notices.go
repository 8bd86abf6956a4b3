package watch

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"foundry/internal/approvals"
	"foundry/internal/config"
	"foundry/internal/notify"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/internal/status"
	"foundry/internal/timing"
	"foundry/state"
)

// noticeWatcher reads a sandbox for its notices, while the user's config asks for any.
type noticeWatcher struct {
	box      *record.Sandbox
	notifier *notify.Notifier
	// items are the approvals as they were last read.
	items []approvals.Item
	// wanted is what the config file said when it had the content file.
	wanted, parsed bool
	file           []byte
}

// sendNotices follows the agent, and tells the user when the sandbox needs them, for as long as the gateway runs.
func sendNotices(ctx context.Context, box *record.Sandbox) error {
	const interval = time.Second
	w := noticeWatcher{box: box, notifier: notify.New(box.Host, notify.Gateway, func(failure error) {
		logFailure(ctx, "send a notice", errors.Join(failure, status.SaveNoticeFailure(box, failure)))
	})}
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	var sender sync.WaitGroup
	sender.Go(func() { w.notifier.Run(sending) })
	defer sender.Wait()
	defer stopSending()
	var following sync.WaitGroup
	following.Go(func() {
		sandbox.FollowSession(ctx, box, func(err error) { logFailure(ctx, "follow the session", err) })
	})
	defer following.Wait()
	var logged string
	for running := true; running; running = timing.Sleep(ctx, interval) == nil {
		if err := w.look(ctx); err != nil && err.Error() != logged {
			logged = err.Error()
			logFailure(ctx, "look for notices", err)
		}
	}
	// A script may stop the sandbox as soon as its agent has finished.
	return w.look(ctx)
}

func (w *noticeWatcher) look(ctx context.Context) error {
	if err := w.readConfig(); err != nil || !w.wanted {
		w.notifier.Reset()
		return err
	}
	var unlisted error
	if ctx.Err() == nil {
		var items []approvals.Item
		if items, unlisted = (approvals.Queue{Host: w.box.Host}).Of(ctx, w.box); unlisted == nil {
			w.items = items
		}
	}
	agent, err := record.ReadAgent(w.box, true)
	if err == nil {
		info := w.box.Describe(record.Running)
		info.Agent = agent
		w.notifier.Observe(info, w.items)
	}
	return errors.Join(err, unlisted)
}

// readConfig parses the user's config only when its file has changed.
func (w *noticeWatcher) readConfig() error {
	path, err := state.ConfigFile(w.box.Host.Getenv)
	if err != nil {
		return err
	}
	file, err := config.ReadFile(path)
	if err != nil || w.parsed && bytes.Equal(file, w.file) {
		return err
	}
	settings, err := w.box.Host.UserConfig()
	w.wanted = settings.Notify.Desktop == config.On || len(settings.Notify.Command.Args()) > 0
	w.parsed, w.file = true, file
	return err
}
