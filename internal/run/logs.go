package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/guest"
	"foundry/internal/record"
	"foundry/internal/safefs"
	"foundry/internal/sandbox"
	"foundry/internal/screen"
)

// Logs writes what the sandbox's command has printed. That of a plain command still has its terminal codes.
func Logs(ctx context.Context, box *record.Sandbox, to io.Writer, options backend.LogOptions) (err error) {
	if !safefs.Exists(box.Path(record.EtcFolder, record.CommandFile)) {
		return noCommand(box)
	}
	log := &screen.Log{To: to, Size: sessionSize, Tail: options.Tail}
	if options.Follow {
		_, err = WaitForSession(ctx, box, func() error { return printLog(ctx, box, log, false) })
	}
	if err == nil {
		err = printLog(ctx, box, log, true)
	}
	if log.Incomplete {
		box.Host.Report.Note("the log of %s is too long to show whole, so its start is left out", box.Name)
	}
	return err
}

func printLog(ctx context.Context, box *record.Sandbox, log *screen.Log, last bool) error {
	return withLog(ctx, box, func(file io.ReaderAt, size int64) error { return log.Print(ctx, file, size, last) })
}

// logIsComplete looks for the session's last line, which tmux writes a moment after the exit code.
func logIsComplete(ctx context.Context, box *record.Sandbox) bool {
	var end []byte
	err := withLog(ctx, box, func(file io.ReaderAt, size int64) (err error) {
		const lastBytes = 256
		end, err = io.ReadAll(io.NewSectionReader(file, max(0, size-lastBytes), lastBytes))
		return err
	})
	// An earlier turn has such a line too.
	resumed := bytes.LastIndex(end, []byte(guest.SessionResumed))
	return err == nil && bytes.LastIndex(end, []byte(guest.SessionEnded)) > resumed
}

// withLog calls use if there is a log.
func withLog(ctx context.Context, box *record.Sandbox, use func(file io.ReaderAt, size int64) error) error {
	return sandbox.WithFolders(ctx, box, func(f sandbox.Folders) error {
		opened := false
		err := f.Home.View(guest.SessionLog, func(log io.ReaderAt, info fs.FileInfo) error {
			opened = true
			return use(log, info.Size())
		})
		if opened {
			return err
		}
		return fault.OnlyIf(!errors.Is(err, fs.ErrNotExist), fmt.Errorf("read the output of %s: %w", box.Name, err))
	})
}
