package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"foundry/internal/fault"
	"foundry/internal/progress"
	"foundry/internal/record"
	"foundry/internal/redact"
)

const (
	maxNotes = 50
	maxNote  = 2000
	// progressGap is the least time between two messages of progress, and heartbeat the most: some clients give up a
	// call that is silent for long.
	progressGap = 100 * time.Millisecond
	heartbeat   = 5 * time.Second
)

// addHandler adds a tool that calls open and admit itself. Its result gains the call's notes, and a client that asks
// for progress gets it.
func addHandler[In, Out any](
	life context.Context, s *server, tool *mcp.Tool, run func(context.Context, In) (Out, error),
) {
	schema, err := jsonschema.For[Out](nil)
	if err != nil {
		panic(err) // as the SDK does, for a type that JSON can't hold
	}
	schema.Properties["notes"] = &jsonschema.Schema{
		Type: "array", Items: &jsonschema.Schema{Type: "string"}, Description: "foundry's notes and warnings",
	}
	tool.OutputSchema = schema
	handle := func(ctx context.Context, r *mcp.CallToolRequest, in In) (*mcp.CallToolResult, json.RawMessage, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(life, cancel)()
		said := newMessages(s.Redact, s.stderr)
		stop := said.sendProgress(ctx, r)
		out, err := run(context.WithValue(ctx, hostKey{}, s.host.WithReport(said.report)), in)
		if stop(); ctx.Err() != nil || fault.CodeOf(err) == fault.Engine {
			s.host.ForgetEngines()
		}
		notes := append(said.takeNotes(), s.unclaimed.takeNotes()...)
		if err != nil {
			return failure(err, notes), nil, nil
		}
		data, err := withNotes(out, notes)
		return nil, data, err
	}
	mcp.AddTool(s.sdk, tool, handle)
}

type hostKey struct{}

// hostOf returns the host whose reports reach the client of a call.
func hostOf(call context.Context) *record.Host { return call.Value(hostKey{}).(*record.Host) }

func withNotes[Out any](out Out, notes []string) (json.RawMessage, error) {
	data, err := json.Marshal(out)
	if err != nil || len(notes) == 0 {
		return data, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return nil, err
	}
	if fields["notes"], err = json.Marshal(notes); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

// failure has text for a model, and for a program the same object as --json prints.
func failure(err error, notes []string) *mcp.CallToolResult {
	text := strings.Join(append([]string{explain(err)}, notes...), "\n")
	return &mcp.CallToolResult{
		IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}},
		Meta: mcp.Meta{"error": fault.Summarize(err)},
	}
}

func explain(err error) string {
	s := fault.Summarize(err)
	text := fmt.Sprintf("%s: %s", s.Code, s.Message)
	if s.RefusedBy != "" {
		text += "\nrefused_by: " + string(s.RefusedBy)
	}
	if s.Hint != "" {
		text += "\nhint: " + s.Hint
	}
	return text
}

// messages keeps for the client what foundry would tell a person.
type messages struct {
	redact bool
	stderr progress.Reporter

	lock    sync.Mutex
	notes   []string
	latest  string
	changed chan struct{}
}

func newMessages(redact bool, stderr progress.Reporter) *messages {
	return &messages{redact: redact, stderr: stderr, changed: make(chan struct{}, 1)}
}

func (m *messages) report(event progress.Event) {
	if m.stderr != nil && event.Kind != progress.Detail {
		m.stderr(event)
	}
	text := event.Text
	if m.redact && event.Kind == progress.Detail {
		return // It may be any part of a line, and so of a value.
	} else if m.redact {
		text = redact.Mask(text)
	}
	text = strings.ToValidUTF8(text[:min(len(text), maxNote)], "")
	m.lock.Lock()
	defer m.lock.Unlock()
	label := map[progress.Kind]string{progress.Note: "note: ", progress.Warning: "warning: "}[event.Kind]
	if label != "" {
		if len(m.notes) < maxNotes && !slices.Contains(m.notes, label+text) {
			m.notes = append(m.notes, label+text)
		}
		return
	}
	m.latest = text
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

func (m *messages) takeNotes() (notes []string) {
	m.lock.Lock()
	defer m.lock.Unlock()
	notes, m.notes = m.notes, nil
	return notes
}

// sendProgress sends the latest step or line until stop has returned, if the call has a token for that.
func (m *messages) sendProgress(ctx context.Context, call *mcp.CallToolRequest) (stop func()) {
	token := call.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	done := make(chan struct{})
	var sending sync.WaitGroup
	sending.Go(func() {
		for count := 1.0; ; count++ {
			select {
			case <-done:
				return
			case <-m.changed:
			case <-time.After(heartbeat):
			}
			m.lock.Lock()
			params := &mcp.ProgressNotificationParams{ProgressToken: token, Progress: count, Message: m.latest}
			m.lock.Unlock()
			if call.Session.NotifyProgress(ctx, params) != nil {
				return // The client has left, or has given up the call.
			}
			select {
			case <-done:
			case <-time.After(progressGap):
			}
		}
	})
	return func() {
		close(done)
		sending.Wait()
	}
}
