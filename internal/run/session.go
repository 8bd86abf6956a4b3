package run

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"foundry/compose"
	"foundry/internal/capture"
	"foundry/internal/hostpath"
	"foundry/internal/plan"
	"foundry/internal/record"
)

// attachScript joins the session, or begins it. Without tmux there is only a
// shell, or the command given, for as long as the terminal stays.
const attachScript = `command -v tmux >/dev/null && exec ` + record.Tmux + ` new-session -A -s main
[ $# = 0 ] || exec "$@"
exec "${SHELL:-sh}"`

// Attach joins the sandbox's session on run's terminal. run.Args, if any, is
// what to run in place of a shell when the image has no tmux.
func Attach(ctx context.Context, box *record.Sandbox, run Command) (int, error) {
	run.Args = append([]string{"sh", "-c", attachScript, "sh"}, run.Args...)
	return Exec(ctx, box, run)
}

// sessionScript runs the command that the lines before it have set, keeps its
// output and exit code, and then leaves a shell where it ran.
const sessionScript = `
log=` + hostpath.GuestHome + `/` + record.SessionLog + ` code=` + hostpath.GuestHome + `/` + record.SessionExit + `
if [ -z "${TMUX:-}" ]; then
	"$@" >>"$log" 2>&1
	echo $? >"$code.new" && mv "$code.new" "$code"
	printf '\n[%s ended with exit code %s]\n' "$1" "$(cat "$code")" >>"$log"
	exit
fi
tmux pipe-pane -t "$TMUX_PANE" "cat >>$log"
trap : INT QUIT
"$@"
echo $? >"$code.new" && mv "$code.new" "$code"
printf '\n[%s ended with exit code %s]\n' "$1" "$(cat "$code")"
tmux pipe-pane -t "$TMUX_PANE"
exec "${SHELL:-sh}"
`

// beginScript exits with 3 if there is no tmux and the caller will attach.
const beginScript = `mkdir -p "$HOME/.foundry" && rm -f "$HOME/` + record.SessionExit + `" && : >"$HOME/` + record.SessionLog + `" || exit
if command -v tmux >/dev/null; then
	exec ` + record.Tmux + ` new-session -d -s main -x 160 -y 48 sh ` + record.GuestEtc + `/` + record.CommandFile + `
fi
[ "$1" != true ] || exit 3
sh ` + record.GuestEtc + `/` + record.CommandFile + ` </dev/null >/dev/null 2>&1 &`

// BeginSession runs command, which must be the Request's, in the session that Attach joins. If the image has
// no tmux and the caller is about to attach, it starts nothing and returns
// false: Attach must then be given the command.
func BeginSession(ctx context.Context, box *record.Sandbox, command []string, attaching bool) (begun bool, err error) {
	// tmux would read some arguments as its own, so the command goes by file.
	quoted := make([]string, len(command))
	for i, word := range command {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	if err := plan.WriteEtc(box, map[string][]byte{record.CommandFile: []byte("set -- " + strings.Join(quoted, " ") + sessionScript)}); err != nil {
		return false, err
	}
	output := &capture.Head{Limit: 4 << 10}
	code, err := Exec(ctx, box, Command{Args: []string{"sh", "-c", beginScript, "sh", fmt.Sprint(attaching)}, Streams: compose.Streams{Stdout: output, Stderr: output}})
	if err == nil && code != 0 && code != 3 {
		err = fmt.Errorf("begin the session: %s", bytes.TrimSpace(output.Bytes()))
	}
	return err == nil && code == 0, err
}
