//go:build acceptance

package acceptance

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/websocket"
)

// A modelReply is text, or else the call of a tool with JSON as its input, or else an error.
type modelReply struct{ text, tool, call, input, failure string }

// A standIn plays the APIs of Anthropic, OpenAI and Google. It gets a request, with those before it on its connection.
type standIn func(ctx context.Context, request string) modelReply

func (answer standIn) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") != "" {
		websocket.Server{Handler: answer.serveSocket}.ServeHTTP(rw, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	eventsOf := map[string]func(modelReply) [][2]string{"/v1/messages": messageEvents, "/v1/responses": responseEvents}
	events, gemini := eventsOf[r.URL.Path], strings.HasSuffix(r.URL.Path, ":streamGenerateContent")
	if err != nil || events == nil && !gemini {
		fmt.Fprint(rw, "{}")
		return
	}
	reply := answer(r.Context(), string(body))
	if reply.failure != "" {
		rw.Header().Set("Content-Type", "application/json")
		rw.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(rw, modelError(reply.failure))
		return
	}
	rw.Header().Set("Content-Type", "text/event-stream")
	if gemini {
		fmt.Fprintf(rw, "data: %s\r\n\r\n", geminiReply(reply))
		return
	}
	for _, event := range events(reply) {
		fmt.Fprintf(rw, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", event[0], event[1])
	}
}

func modelError(text string) string {
	return fmt.Sprintf(`{"type":"error","status":400,"error":{"type":"invalid_request_error","message":%q}}`, text)
}

// serveSocket is OpenAI's Responses API over a WebSocket.
func (answer standIn) serveSocket(socket *websocket.Conn) {
	ctx, cancel := context.WithCancel(context.Background())
	requests := make(chan string, 16)
	go func() {
		defer close(requests)
		defer cancel()
		for request := ""; websocket.Message.Receive(socket, &request) == nil; {
			requests <- request
		}
	}()
	history := ""
	for request := range requests {
		history += request
		const id = `,"response":{"id":"resp_1"}`
		events := [][2]string{{"response.created", id}, {"response.completed", id}}
		// Codex first warms the connection up, with a request that asks for no output.
		if !strings.Contains(request, `"generate":false`) {
			reply := answer(ctx, history)
			if events = responseEvents(reply); reply.failure != "" {
				fmt.Fprint(socket, modelError(reply.failure))
				continue
			}
		}
		for _, event := range events {
			fmt.Fprintf(socket, `{"type":%q%s}`, event[0], event[1])
		}
	}
}

// messageEvents returns the types and the other fields of a reply of Anthropic's Messages API.
func messageEvents(reply modelReply) [][2]string {
	block := `{"type":"text","text":""}`
	delta, stop := `{"type":"text_delta","text":`+strconv.Quote(reply.text)+`}`, "end_turn"
	if reply.tool != "" {
		block = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, reply.call, reply.tool)
		delta, stop = `{"type":"input_json_delta","partial_json":`+strconv.Quote(reply.input)+`}`, "tool_use"
	}
	return [][2]string{
		{"message_start", `,"message":{"id":"msg_1","type":"message","role":"assistant","model":"stand-in",` +
			`"content":[],"usage":{"input_tokens":1,"output_tokens":1}}`},
		{"content_block_start", `,"index":0,"content_block":` + block},
		{"content_block_delta", `,"index":0,"delta":` + delta},
		{"content_block_stop", `,"index":0`},
		{"message_delta", `,"delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":1}`},
		{"message_stop", ""},
	}
}

// responseEvents is messageEvents for OpenAI's Responses API.
func responseEvents(reply modelReply) [][2]string {
	const usage = `"usage":{"input_tokens":30,"output_tokens":12,"total_tokens":42}`
	const message = `{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":%q}]}`
	item := fmt.Sprintf(message, reply.text)
	if reply.tool != "" {
		const call = `{"type":"function_call","call_id":%q,"name":%q,"arguments":%q}`
		item = fmt.Sprintf(call, reply.call, reply.tool, reply.input)
	}
	return [][2]string{
		{"response.created", `,"response":{"id":"resp_1"}`},
		{"response.output_item.done", `,"item":` + item},
		{"response.completed", `,"response":{"id":"resp_1",` + usage + `}`},
	}
}

func geminiReply(reply modelReply) string {
	part := fmt.Sprintf(`{"text":%q}`, reply.text)
	if reply.tool != "" {
		part = fmt.Sprintf(`{"functionCall":{"id":%q,"name":%q,"args":%s}}`, reply.call, reply.tool, reply.input)
	}
	return `{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}],` +
		`"usageMetadata":{"promptTokenCount":30,"candidatesTokenCount":12,"totalTokenCount":42}}`
}

// fakeClaude asks for one shell command, and answers finalText once it has the result.
func (w *world) fakeClaude(command, finalText string) http.Handler {
	return standIn(func(_ context.Context, request string) modelReply {
		if strings.Contains(request, `"name":"Bash"`) && !strings.Contains(request, `"type":"tool_result"`) {
			return modelReply{tool: "Bash", call: "toolu_1", input: fmt.Sprintf(`{"command":%q}`, command)}
		}
		return modelReply{text: finalText}
	})
}

// fakeModels says "All done." only to a request that carries the user's instructions and the note on the sandbox.
func fakeModels(rw http.ResponseWriter, r *http.Request) {
	standIn(func(_ context.Context, request string) modelReply {
		if strings.Contains(request, "Prefer tabs") && strings.Contains(request, "foundry.internal/refusals") {
			return modelReply{text: "All done."}
		}
		return modelReply{text: "Not briefed."}
	}).ServeHTTP(rw, r)
}
