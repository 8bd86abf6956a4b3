package githttp

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"

	"foundry/internal/audit"
	"foundry/internal/git"
	"foundry/network/gateway"
	"foundry/worktree/push"
)

// advertisePush lists the remote's refs. Deletions are offered, so that it is the
// policy that refuses one, with its reason. Push options are not: some merge.
func (s *Server) advertisePush(reply *reply, r *http.Request, at route) error {
	origin := s.sandbox.Remote(at.source)
	remote, err := origin.Refresh(r.Context())
	if err != nil {
		return unreachable(err)
	}
	format, zero, err := origin.ObjectFormat()
	if err != nil {
		return err
	}
	refs := remote.IDs
	if len(refs) == 0 {
		refs = map[string]string{"capabilities^{}": zero}
	}
	reply.setType("application/x-git-receive-pack-advertisement")
	out := bufio.NewWriter(reply)
	lines := pktline.NewEncoder(out)
	err = announce(out, receivePack)
	capabilities := "\x00report-status side-band-64k delete-refs atomic quiet ofs-delta object-format=" + format
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		err = cmp.Or(err, lines.Encodef("%s %s%s\n", refs[name], name, capabilities))
		capabilities = ""
	}
	return cmp.Or(err, lines.Flush(), out.Flush())
}

func (s *Server) push(reply *reply, r *http.Request, at route) error {
	body, err := decompressed(r)
	if err != nil {
		return err
	}
	request, err := readCommands(body)
	if err != nil {
		gateway.RecordPush(r.Context(), audit.Event{Denied: true, Reason: "malformed", Detail: err.Error()})
		return err
	}
	reply.setType("application/x-git-receive-pack-result")
	// Before a large push, git sends an empty one to see whether it is let in.
	if len(request.updates) == 0 {
		return nil
	}
	report := report{to: reply, banded: request.asks("side-band-64k")}
	pusher := s.sandbox.Pusher(at.source)
	result, failure := pusher.Receive(r.Context(), push.Request{
		Updates: request.updates, Atomic: request.asks("atomic"), Pack: body, Messages: report,
	})
	answers, messages := s.record(r, pusher.Origin.Name(), request.updates, result, failure)
	// Git reads no answer until it has sent all.
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		return err
	}
	if _, err := io.WriteString(report, messages); err != nil {
		return err
	}
	return report.finish(request.updates, answers)
}

// record writes a push to the audit log. It returns why each ref that didn't move didn't, and what else to say.
func (s *Server) record(
	r *http.Request, remote string, updates []push.Update, result push.Result, failure error,
) (map[string]string, string) {
	answers := map[string]string{}
	var messages strings.Builder
	for _, violation := range result.Violations {
		detail := violation.Ref + ": " + violation.Message
		gateway.RecordPush(r.Context(), audit.Event{Denied: true, Reason: string(violation.Rule), Detail: detail})
		answers[violation.Ref] = cmp.Or(answers[violation.Ref], violation.Message)
		fmt.Fprintf(&messages, "foundry: refused %s\n", detail)
	}
	if len(result.Violations) > 0 {
		way := "run on the host: foundry push " + s.name
		if remote != "origin" {
			way = "push to " + remote + " from the worktree on the host"
		}
		messages.WriteString("foundry: nothing was pushed. Use another branch or other commits, or ask the user to ")
		messages.WriteString(way + "\n")
		for _, u := range updates {
			answers[u.Ref] = cmp.Or(answers[u.Ref], "another ref of this push was refused")
		}
		return answers, messages.String()
	}
	for _, u := range updates {
		event := audit.Event{Rule: "push policy", Detail: u.String()}
		if reason, rejected := result.Rejected[u.Ref]; rejected {
			event.Reason, answers[u.Ref] = "rejected", reason
		} else if failure != nil {
			event.Reason, answers[u.Ref] = "failed", "foundry: "+git.Explain(failure)
		}
		if event.Reason != "" {
			event.Detail += ": " + answers[u.Ref]
		}
		gateway.RecordPush(r.Context(), event)
	}
	if result.Unrecorded != nil {
		fmt.Fprintf(&messages, "foundry: the remote's answer stands, but the host could not record it: %s\n",
			git.Explain(result.Unrecorded))
	}
	return answers, messages.String()
}

// report writes the answer to a push. Its Write is for messages to the person who pushes.
type report struct {
	to     io.Writer
	banded bool
}

// The channels of git's side band.
const (
	dataBand    = "\x01"
	messageBand = "\x02"
)

func (r report) Write(text []byte) (int, error) {
	if !r.banded {
		return len(text), nil
	}
	return len(text), r.band(messageBand, text)
}

func (r report) band(channel string, data []byte) error {
	for chunk := range slices.Chunk(data, pktline.MaxPayloadSize-len(channel)) {
		if err := pktline.NewEncoder(r.to).EncodeString(channel + string(chunk)); err != nil {
			return err
		}
	}
	return nil
}

func (r report) finish(updates []push.Update, answers map[string]string) error {
	status := []string{"unpack ok\n"}
	for _, u := range updates {
		if reason, refused := answers[u.Ref]; refused {
			status = append(status, fmt.Sprintf("ng %s %.1000s\n", u.Ref, strings.Join(strings.Fields(reason), " ")))
		} else {
			status = append(status, "ok "+u.Ref+"\n")
		}
	}
	var encoded strings.Builder
	if err := pktline.NewEncoder(&encoded).EncodeString(append(status, pktline.FlushString)...); err != nil {
		return err
	}
	if !r.banded {
		_, err := io.WriteString(r.to, encoded.String())
		return err
	}
	return errors.Join(r.band(dataBand, []byte(encoded.String())), pktline.NewEncoder(r.to).Flush())
}

// mostRefs bounds the refs of one push.
const mostRefs = 100

// commands is the part of a push that comes before its pack.
type commands struct {
	updates      []push.Update
	capabilities []string
}

func (c commands) asks(capability string) bool { return slices.Contains(c.capabilities, capability) }

// readCommands reads up to the pack, and no further. It is by hand because go-git's reader knows only SHA-1.
func readCommands(body io.Reader) (request commands, err error) {
	const id = `([0-9a-f]{40}|[0-9a-f]{64})`
	command := regexp.MustCompile(`^` + id + ` ` + id + ` (refs/[^\x00-\x20\x7f]{1,500})$`)
	orNone := func(id string) string {
		if strings.Trim(id, "0") == "" {
			return ""
		}
		return id
	}
	lines := pktline.NewScanner(io.LimitReader(body, largestRequest))
	for lines.Scan() {
		if len(lines.Bytes()) == 0 {
			return request, nil
		}
		line, capabilities, _ := strings.Cut(strings.TrimSuffix(string(lines.Bytes()), "\n"), "\x00")
		// Where history ends is for the host's copy to say.
		if strings.HasPrefix(line, "shallow ") {
			continue
		}
		match := command.FindStringSubmatch(line)
		switch {
		case match == nil:
			return request, fmt.Errorf("%.100q is not an update of a ref", line)
		case slices.ContainsFunc(request.updates, func(u push.Update) bool { return u.Ref == match[3] }):
			return request, fmt.Errorf("the push names %q twice", match[3])
		case len(request.updates) == mostRefs:
			return request, fmt.Errorf("a push may have at most %d refs", mostRefs)
		case len(request.updates) == 0:
			request.capabilities = strings.Fields(capabilities)
		}
		update := push.Update{Ref: match[3], Old: orNone(match[1]), New: orNone(match[2])}
		request.updates = append(request.updates, update)
	}
	return request, cmp.Or(lines.Err(), errors.New("the push ends before its list of refs does"))
}
