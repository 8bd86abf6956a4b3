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
)

func auditCommand(env *Env) *command {
	var denied, follow, confined bool
	return &command{
		name: "audit", group: groupNetwork, summary: "Show what a sandbox did and was refused", usage: "NAME | --run [flags]", most: 1, json: true,
		details: "The log has each connection, request, use of a credential, refusal, push, command and approval, with the rule that decided, oldest first. " +
			"It holds no secret, body or query string. With --json, each event is one line.",
		examples: []string{"foundry audit login", "foundry audit login --denied --follow", "foundry audit login --json | jq -r .host | sort -u"},
		flags: []cli.Flag{
			toggle(&denied, "denied", "show only refusals"),
			toggle(&follow, "follow,f", "go on with new events, until Ctrl-C"),
			toggle(&confined, "run", "show the log of foundry run, and not a sandbox's"),
		},
		run: func(ctx context.Context, args []string) error {
			dir, err := auditFolder(ctx, env, args, confined)
			if err != nil {
				return err
			}
			ctx, readerLeft := context.WithCancel(ctx)
			defer readerLeft()
			paint := env.painter(env.out)
			show := func(event audit.Event) error {
				if denied && !event.Denied {
					return nil
				}
				line := []byte(describeEvent(event, paint))
				if env.JSON {
					if line, err = json.Marshal(event); err != nil {
						return err
					}
				}
				// stdout keeps the failure, and reports it unless the reader has only seen enough.
				if _, err := env.stdout.Write(append(line, '\n')); err != nil {
					readerLeft()
				}
				return nil
			}
			if follow {
				return audit.Follow(ctx, dir, show)
			}
			return audit.Read(dir, show)
		},
	}
}

func auditFolder(ctx context.Context, env *Env, args []string, confined bool) (string, error) {
	if confined == (len(args) == 1) {
		return "", fault.New(fault.Usage, "audit needs either a sandbox's name or --run").Hint("`foundry list` shows the names")
	}
	host, err := env.Manager()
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
	return box.Path(), nil
}

func describeEvent(event audit.Event, paint func(colour, string) string) string {
	verdict := "ok     "
	if event.Denied {
		verdict = paint(red, "refused")
	} else if event.Reason != "" {
		verdict = paint(yellow, "failed ")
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
	if ground := cmp.Or(event.Rule, event.Reason); ground != "" {
		words = append(words, "["+ground+"]")
	}
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
	return fmt.Sprintf("%s  %s  %-10s  %s", event.Time.Local().Format(time.DateTime), verdict, escape(string(event.Kind)), escape(strings.Join(words, " ")))
}
