// Package guest is both ends of the protocol between foundry and its program in a sandbox. That program is the
// container's main process: it runs commands, ends them, and looks at processes and files.
//
// It holds no policy and no secret, and knows nothing of git, containers or the foundry home. foundry may have to
// compile it, so it may import only the standard library, x/sys, pkg/sftp, network/relay, fileops, safefs, proctree
// and sudo. The client trusts nothing that it says. It is not an API.
//
// Each call is a stream of the relay's protocol. The guest greets with its version, the client sends a request, and
// the guest ends with a reply. All three, and any data between them, are frames.
package guest

import (
	"embed"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"foundry/internal/safefs"
)

// Version is the version of the protocol. A running main process can't be upgraded, so any change raises it.
const Version = 2

// The arguments that start the program in one of its roles, after the program's name.
const (
	// MainArgument alone makes it the main process. The other roles follow it.
	MainArgument = "guest"
	// StdioArgument makes it serve one client, on stdin and stdout.
	StdioArgument = "stdio"
	// PodArgument follows the main process's argument and the relay's, where the two are in containers of their own.
	PodArgument = "pod"
	// SessionArgument, followed by a file and a home, makes it run a sandbox's own command.
	SessionArgument = "session"
	// ListenArgument, followed by a token, makes it answer with that at ControlPort and ClosedPort.
	ListenArgument = "listen"
	// PauseArgument makes it stop all processes of its container but the first.
	PauseArgument = "pause"
	// ResumeArgument makes it let them go on.
	ResumeArgument = "resume"
)

// What a session's command leaves in the sandbox's home, from its top. Both are stored formats.
const (
	SessionLog  = ".foundry/output.log"
	SessionExit = ".foundry/exit-code"
	// SessionEnded is in the log's last line, which comes a moment after the exit code.
	SessionEnded = " ended with exit code "
)

// Source holds this package's files, from which the guest can be compiled.
//
//go:embed *.go *.s
var Source embed.FS

// What a call can fail with, beside errors that are only text.
var (
	ErrNoProgram  = errors.New("no such program")
	ErrNotFound   = errors.New("no such file or folder")
	ErrOutside    = errors.New("the path leads outside its folder")
	ErrNotRegular = errors.New("not a regular file")
	ErrNotFolder  = errors.New("not a folder")
	ErrUnseen     = errors.New("its mounts are empty")
	ErrUnwritable = errors.New("the sandbox's user can't write its mounts")
	ErrExposed    = errors.New("the host's .git file can be written")
	ErrTooLarge   = errors.New("it is too large")
	// ErrLost is in the error of a command whose connection broke for good, as when its container has ended.
	ErrLost = errors.New("lost the connection to the command")

	knownErrors = []error{
		ErrNoProgram, ErrNotFound, ErrOutside, ErrNotRegular, ErrUnseen, ErrUnwritable, ErrExposed, ErrLost,
		ErrTooLarge, ErrNotFolder, safefs.ErrChanged, safefs.ErrNoPermission,
	}
)

type frameKind byte

const (
	requestFrame frameKind = iota + 1
	replyFrame
	stdinFrame // an empty one ends the input
	stdoutFrame
	stderrFrame
	ackFrame
)

const (
	headerSize = 9
	// maxData bounds a frame of input or output, to fit the relay's buffer. maxMessage bounds a request or a reply.
	maxData    = 64<<10 - headerSize
	maxMessage = 8 << 20
)

// frame is a kind, a number, a length and that many bytes. The number is zero outside a link.
type frame []byte

func newFrame(kind frameKind, number uint32, data []byte) frame {
	f := append(make(frame, 0, headerSize+len(data)), byte(kind))
	f = binary.BigEndian.AppendUint32(f, number)
	f = binary.BigEndian.AppendUint32(f, uint32(len(data)))
	return append(f, data...)
}

func (f frame) kind() frameKind { return frameKind(f[0]) }
func (f frame) number() uint32  { return binary.BigEndian.Uint32(f[1:]) }
func (f frame) data() []byte    { return f[headerSize:] }

func readFrame(r io.Reader) (frame, error) {
	header := make(frame, headerSize)
	if _, err := io.ReadFull(r, header); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header[5:])
	if size > maxMessage || size > maxData && header.number() != 0 {
		return nil, fmt.Errorf("a frame of %d bytes is too long", size)
	}
	f := make(frame, headerSize+size)
	_, err := io.ReadFull(r, f[copy(f, header):])
	return f, err
}

// writeMessage writes a request or a reply.
func writeMessage[M any](w io.Writer, kind frameKind, message M) error {
	data, err := json.Marshal(message)
	if err == nil {
		_, err = w.Write(newFrame(kind, 0, data))
	}
	return err
}

type request[In any] struct {
	Call string `json:"call"`
	In   In     `json:"in"`
}

type reply[Out any] struct {
	Out   Out    `json:"out"`
	Error string `json:"error,omitempty"`
	// Is is the text of the known error that Error wraps, if any.
	Is string `json:"is,omitempty"`
}

func newReply[Out any](out Out, err error) reply[Out] {
	r := reply[Out]{Out: out}
	if err != nil {
		r.Error = err.Error()
	}
	for _, known := range knownErrors {
		if errors.Is(err, known) {
			r.Is = known.Error()
		}
	}
	return r
}

// replyError is a call that the guest answered with a failure. Its text is the sandbox's.
type replyError struct{ text, is string }

func (e *replyError) Error() string { return fmt.Sprintf("%.4096s", e.text) }

// Is matches only knownErrors. The host acts on others, such as ErrUnreachable, so a sandbox may not claim them.
func (e *replyError) Is(target error) bool {
	return slices.Contains(knownErrors, target) && e.is == target.Error()
}

func readReply[Out any](f frame) (out Out, err error) {
	var r reply[Out]
	if err := json.Unmarshal(f.data(), &r); err != nil {
		return out, fmt.Errorf("read the guest's reply: %w", err)
	}
	if r.Error != "" {
		return out, &replyError{r.Error, r.Is}
	}
	return r.Out, nil
}

// convert turns text into bytes for the wire and back, since JSON would change text that isn't UTF-8.
func convert[To, From string | []byte](items []From) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = To(item)
	}
	return converted
}
