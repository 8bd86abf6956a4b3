package mcpserver

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"foundry/internal/parse"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// maxLine leaves room for a file of maxFile bytes that are each escaped as \u0000.
	maxLine = 16 << 20
	// batchesEnd is the first version of the protocol that has no batches.
	batchesEnd = "2025-06-18"
)

// lineFilter stands between the client's streams and the SDK, which ends the
// session at any line that it can't decode. It answers such a line itself.
type lineFilter struct {
	in      *bufio.Reader
	pending bytes.Buffer
	// batches says that the client's version has them, and batched holds the ids that they have used.
	batches bool
	batched map[jsonrpc.ID]bool

	writing sync.Mutex
	out     io.Writer
}

func newTransport(in io.Reader, out io.Writer) mcp.Transport {
	filter := &lineFilter{in: bufio.NewReader(in), out: out, batched: map[jsonrpc.ID]bool{}}
	return &mcp.IOTransport{Reader: filter, Writer: filter, MaxLineLength: -1}
}

func (f *lineFilter) Read(buffer []byte) (int, error) {
	for f.pending.Len() == 0 {
		line, err := f.readLine()
		if err != nil {
			return 0, err
		}
		if len(line) <= maxLine {
			line = bytes.TrimSpace(parse.Decode(line))
		}
		if len(line) == 0 {
			continue
		}
		if refusal := f.check(line); refusal == nil {
			f.pending.Write(append(line, '\n'))
		} else if err := f.refuse(refusal); err != nil {
			return 0, err
		}
	}
	return f.pending.Read(buffer)
}

// readLine reads a whole line, and keeps little more than maxLine bytes of it.
func (f *lineFilter) readLine() (line []byte, err error) {
	for {
		part, err := f.in.ReadSlice('\n')
		if len(line) <= maxLine {
			line = append(line, part...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case errors.Is(err, io.EOF) && len(line) > 0:
			return line, nil
		default:
			return line, err
		}
	}
}

func (f *lineFilter) check(line []byte) *jsonrpc.Error {
	var err error
	switch {
	case len(line) > maxLine:
		err = fmt.Errorf("a message may have %d bytes", maxLine)
	case !json.Valid(line):
		return &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "the line is not JSON"}
	case line[0] == '[':
		err = f.checkBatch(line)
	default:
		err = f.checkMessage(line)
	}
	if err != nil {
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: err.Error()}
	}
	return nil
}

func (f *lineFilter) checkMessage(line []byte) error {
	message, err := jsonrpc.DecodeMessage(line)
	if request, ok := message.(*jsonrpc.Request); ok && request.Method == "initialize" {
		var params mcp.InitializeParams
		f.batches = json.Unmarshal(request.Params, &params) == nil &&
			params.ProtocolVersion != "" && params.ProtocolVersion < batchesEnd
	}
	return err
}

func (f *lineFilter) checkBatch(line []byte) error {
	if !f.batches {
		return errors.New("this version of the protocol has no batches")
	}
	var batch []json.RawMessage
	if err := json.Unmarshal(line, &batch); err != nil {
		return err
	}
	if len(batch) == 0 {
		return errors.New("the batch is empty")
	}
	for _, raw := range batch {
		message, err := jsonrpc.DecodeMessage(raw)
		if err != nil {
			return err
		}
		if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
			if f.batched[request.ID] {
				return fmt.Errorf("the id %v has been used", request.ID.Raw())
			}
			f.batched[request.ID] = true
		}
	}
	return nil
}

func (f *lineFilter) refuse(refusal *jsonrpc.Error) error {
	return json.NewEncoder(f).Encode(struct {
		Version string         `json:"jsonrpc"`
		ID      *string        `json:"id"`
		Error   *jsonrpc.Error `json:"error"`
	}{Version: "2.0", Error: refusal})
}

// Write is given whole lines.
func (f *lineFilter) Write(line []byte) (int, error) {
	f.writing.Lock()
	defer f.writing.Unlock()
	return f.out.Write(line)
}

// Close leaves the process's own streams open.
func (f *lineFilter) Close() error { return nil }
