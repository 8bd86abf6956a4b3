package commands

import (
	"log/slog"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/credentials"
	"foundry/internal/terminal"
)

func verboseFlag(env *Env) cli.Flag {
	return &cli.BoolFlag{Name: "verbose", Usage: "log each call to git and Docker on stderr", Hidden: true,
		Action: func(c *cli.Context, on bool) error {
			if on {
				logVerbosely(env, fullName(c.Command))
			}
			return nil
		},
	}
}

// logVerbosely shows what the packages tell slog at the debug level.
func logVerbosely(env *Env, command string) {
	began, log := time.Now(), logWriter{env.printer, credentials.Known(nil, env.Getenv)}
	slog.SetDefault(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{
		Level: slog.LevelDebug,
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			if attr.Key == slog.TimeKey {
				return slog.Duration("after", time.Since(began).Round(time.Millisecond))
			}
			return attr
		},
	})))
	build := env.Build.complete()
	slog.Debug("foundry",
		"command", command, "version", build.Version, "commit", build.Commit, "platform", build.Platform)
}

// logWriter prints one record a call, less the secrets that it recognises.
type logWriter struct {
	to    *terminal.Printer
	known credentials.Secrets
}

func (w logWriter) Write(record []byte) (int, error) {
	line := credentials.ReplaceLogins(strings.TrimSuffix(string(record), "\n"), "***@")
	if name, found := w.known.FoundIn(line); found {
		line = "(a line that holds " + name + " is left out)"
	}
	w.to.Line(w.to.PaintErr(terminal.Faint, terminal.Escape(line)))
	return len(record), nil
}
