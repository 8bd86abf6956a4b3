package commands

import (
	"log/slog"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/credentials"
	"foundry/internal/progress"
)

func verboseFlag() cli.Flag {
	return toggle(new(bool), "verbose", "log each call to git and Docker on stderr")
}

// logVerbosely shows what the packages tell slog at the debug level.
func (e *Env) logVerbosely(c *command) {
	began := time.Now()
	slog.SetDefault(slog.New(slog.NewTextHandler(logWriter{e.progress, credentials.Known(nil, e.Getenv)}, &slog.HandlerOptions{
		Level: slog.LevelDebug,
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if attr.Key == slog.TimeKey {
				return slog.Duration("after", time.Since(began).Round(time.Millisecond))
			}
			return attr
		},
	})))
	build := e.Build.complete()
	slog.Debug("foundry", "command", c.path, "version", build.Version, "commit", build.Commit, "platform", build.Platform)
}

// logWriter prints one record a call, and no secret that it can tell.
type logWriter struct {
	to    *progressPrinter
	known credentials.Secrets
}

func (w logWriter) Write(record []byte) (int, error) {
	line := credentials.ReplaceLogins(strings.TrimSuffix(string(record), "\n"), "***@")
	if name, found := w.known.FoundIn(line); found {
		line = "(a line that holds " + name + " is left out)"
	}
	w.to.line(w.to.paint(faint, escape(line)))
	return len(record), nil
}

// reporter is for a command's own notes and warnings.
func (e *Env) reporter() progress.Reporter { return e.progress.show }
