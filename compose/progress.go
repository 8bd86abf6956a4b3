package compose

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/docker/docker/pkg/jsonmessage"
	"google.golang.org/protobuf/encoding/protowire"

	"foundry/internal/progress"
)

// notBegunError is a failure that came before any of BuildKit's steps had started.
type notBegunError struct{ error }

// follow shows a pull's or build's progress. A failure comes with the output that led to it.
func follow(messages io.ReadCloser, report progress.Reporter) error {
	defer messages.Close()
	steps := buildSteps{report: report, shown: map[string]bool{}, output: map[string]string{}}
	for decoder := json.NewDecoder(messages); ; {
		var message jsonmessage.JSONMessage
		if err := decoder.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		text := strings.TrimSpace(strings.NewReplacer("\x1b[91m", "", "\x1b[0m", "").Replace(message.Stream))
		switch {
		case message.Error != nil:
			return steps.failure(message.Error.Message)
		case message.ID == "moby.buildkit.trace" && message.Aux != nil:
			if err := steps.trace(*message.Aux); err != nil {
				return fmt.Errorf("read BuildKit's progress: %w", err)
			}
		case strings.HasPrefix(text, "Step "):
			report.Step("  %s", shorten(text, 76))
			delete(steps.output, "")
		case text != "":
			steps.print("", text+"\n")
		case message.Progress != nil:
			report.Detail(message.Status + " " + message.ID + " " + message.Progress.String())
		}
	}
}

// buildSteps knows a build's steps by their digests, since BuildKit runs several at once.
// The classic builder's current step is "".
type buildSteps struct {
	report progress.Reporter
	shown  map[string]bool
	// output has the end of what each step has printed.
	output map[string]string
	failed string
}

func (b *buildSteps) print(step, text string) {
	const bytesKept = 8 << 10
	b.report.Detail(text)
	all := b.output[step] + text
	b.output[step] = all[max(0, len(all)-bytesKept):]
}

func (b *buildSteps) failure(reason string) error {
	const linesKept = 15
	lines := strings.FieldsFunc(b.output[b.failed], func(c rune) bool { return c == '\r' || c == '\n' })
	lines = append([]string{shorten(reason, 300)}, lines[max(0, len(lines)-linesKept):]...)
	err := errors.New(strings.Join(lines, "\n  "))
	if len(b.shown) == 0 {
		return notBegunError{err}
	}
	return err
}

// The fields of StatusResponse, Vertex and VertexLog in BuildKit's control.proto, whose Go package brings gRPC along.
const (
	statusVertexes, statusLogs                            = 1, 3
	vertexDigest, vertexName, vertexStarted, vertexFailed = 1, 3, 5, 7
	logVertex, logText                                    = 1, 4
)

// trace reads one of BuildKit's reports.
func (b *buildSteps) trace(encoded json.RawMessage) error {
	var data []byte
	if err := json.Unmarshal(encoded, &data); err != nil {
		return err
	}
	status, err := readProto(data)
	if err != nil {
		return err
	}
	for _, data := range status[statusVertexes] {
		vertex, err := readProto(data)
		if err != nil {
			return err
		}
		step, name, failure := vertex.text(vertexDigest), vertex.text(vertexName), vertex.text(vertexFailed)
		isInstruction := strings.HasPrefix(name, "[") && !strings.HasPrefix(name, "[internal]")
		if isInstruction && vertex[vertexStarted] != nil && !b.shown[step] {
			b.shown[step] = true
			b.report.Step("  %s", shorten(strings.Join(strings.Fields(name), " "), 76))
		}
		// The steps that ran beside one that failed are cancelled.
		if failure != "" && b.failed == "" && !strings.HasSuffix(failure, "context canceled") {
			b.failed = step
		}
	}
	for _, data := range status[statusLogs] {
		log, err := readProto(data)
		if err != nil {
			return err
		}
		b.print(log.text(logVertex), log.text(logText))
	}
	return nil
}

// protoMessage has the fields of a protobuf message that are text or messages, by their numbers.
type protoMessage map[protowire.Number][][]byte

func (m protoMessage) text(field protowire.Number) string {
	if len(m[field]) == 0 {
		return ""
	}
	return string(m[field][0])
}

func readProto(data []byte) (protoMessage, error) {
	message := protoMessage{}
	for len(data) > 0 {
		field, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			return nil, protowire.ParseError(length)
		}
		if kind == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(data[protowire.SizeTag(field):])
			message[field] = append(message[field], value)
		}
		data = data[length:]
	}
	return message, nil
}

func shorten(text string, most int) string {
	if letters := []rune(text); len(letters) > most {
		return string(letters[:most/2]) + "..." + string(letters[len(letters)-most/2+3:])
	}
	return text
}
