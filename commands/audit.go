package commands

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"foundry/internal/audit"
	"foundry/internal/confine"
	"foundry/internal/fault"
	"foundry/internal/sandbox"
	"foundry/internal/terminal"
)

type auditOptions struct{ denied, follow, confined bool }

func auditCommand(env *Env) *cli.Command {
	var opts auditOptions
	return &cli.Command{
		Name: "audit", ArgsUsage: "NAME | --run [flags]", Usage: "Show what a sandbox did, and what it was refused",
		BashComplete: env.completeFirst(env.sandboxNames),
		Flags: []cli.Flag{
			toggle(&opts.denied, "denied", "show only refusals"),
			toggle(&opts.follow, "follow,f", "keep showing new events, until Ctrl-C"),
			toggle(&opts.confined, "run", "show the log of foundry run, instead of a sandbox's"),
			env.jsonFlag(),
		},
		Action: env.action(0, 1, opts.run),
	}
}

func (opts *auditOptions) run(ctx context.Context, env *Env, args []string) error {
	dir, err := auditFolder(ctx, env, args, opts.confined)
	if err != nil {
		return err
	}
	ctx, readerLeft := context.WithCancel(ctx)
	defer readerLeft()
	paint := env.printer.Paint
	show := func(event audit.Event) error {
		if opts.denied && !event.Denied {
			return nil
		}
		line := []byte(describeEvent(event, paint))
		if env.JSON {
			if line, err = json.Marshal(event); err != nil {
				return err
			}
		}
		// The printer keeps the failure, and reports it unless the reader has only seen enough.
		if _, err := env.printer.Write(append(line, '\n')); err != nil {
			readerLeft()
		}
		return nil
	}
	if opts.follow {
		return audit.Follow(ctx, dir, show)
	}
	return audit.Read(dir, show)
}

func auditFolder(ctx context.Context, env *Env, args []string, confined bool) (string, error) {
	if confined == (len(args) == 1) {
		return "", fault.New(fault.Usage, "audit needs either a sandbox's name or --run").
			Hint("`foundry list` shows the names")
	}
	host, err := env.Host()
	if err != nil {
		return "", err
	}
	if confined {
		return confine.RecordDir(host.Home), nil
	}
	box, err := env.open(ctx, args[0])
	if err != nil {
		return "", err
	}
	if err := sandbox.CopyAuditLog(ctx, box); err != nil && ctx.Err() == nil {
		host.Report.Warn("the newest events may be missing: %v", err)
	}
	return box.Path(), context.Cause(ctx)
}

func describeEvent(event audit.Event, paint terminal.Painter) string {
	result := "ok     "
	if event.Denied {
		result = paint(terminal.Red, "refused")
	} else if event.Reason != "" {
		result = paint(terminal.Yellow, "failed ")
	}
	place := event.Host
	if event.Port != 0 {
		place = net.JoinHostPort(place, strconv.Itoa(int(event.Port)))
	}
	words := []string{event.Method, place + event.Path}
	if len(event.Credentials) > 0 {
		words = append(words, "with "+strings.Join(event.Credentials, ", "))
	}
	if event.Count > 0 {
		words = append(words, plural(event.Count, "event"))
	}
	words = append(words, event.Detail)
	if why := cmp.Or(event.Rule, event.Reason); why != "" {
		words = append(words, "["+why+"]")
	}
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
	what := terminal.Escape(fmt.Sprintf("%-10s  %s", event.Kind, strings.Join(words, " ")))
	return event.Time.Local().Format(time.DateTime) + "  " + result + "  " + what
}
