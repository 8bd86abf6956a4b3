// Package audit keeps a sandbox's record of what it did and was refused, as
// JSON lines on the host. Several processes may write at once.
// Its callers must put no secret, body, query string or argument of a command in an event.
package audit

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"foundry/internal/safefs"
)

const (
	// FileName is the log in a sandbox's folder. Older events are in FileName + ".1".
	FileName = "audit.jsonl"
	// MaxFileSize is the size at which the log rotates.
	MaxFileSize = 8 << 20

	version = 1
	maxText = 512
)

// Kind says what an event is about.
type Kind string

// The kinds.
const (
	// Connection is a tunnel whose bytes the gateway doesn't read.
	Connection Kind = "connection"
	// Request is an HTTP request that the gateway read.
	Request  Kind = "request"
	DNS      Kind = "dns"
	Push     Kind = "push"
	Exec     Kind = "exec"
	Approval Kind = "approval"
	// SSHAgent is a request to the host's ssh agent.
	SSHAgent Kind = "ssh_agent"
	// Sign is a request to sign a commit or a tag.
	Sign Kind = "sign"
	// Forward is a forward that an ssh client has asked for.
	Forward Kind = "forward"
	// Dropped counts events that came faster than the log takes them.
	Dropped Kind = "dropped"
)

// Event is one line of the log. It never holds a secret, a body or a query string.
type Event struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Kind    Kind      `json:"kind"`
	Denied  bool      `json:"denied"`
	Host    string    `json:"host,omitempty"`
	Port    uint16    `json:"port,omitempty"`
	Method  string    `json:"method,omitempty"`
	Path    string    `json:"path,omitempty"`
	// Rule is the rule that decided, and Reason the code of a refusal.
	Rule   string `json:"rule,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Credentials names those whose real value was sent.
	Credentials []string `json:"credentials,omitempty"`
	// Detail is what else the kind has to say: a ref, a program, an error.
	Detail string `json:"detail,omitempty"`
	Count  int    `json:"count,omitempty"`
}

// Append adds event to the log in dir, which it never creates.
func Append(dir string, event Event) error {
	line, err := Encode(event)
	if err != nil {
		return err
	}
	return AppendRotating(filepath.Join(dir, FileName), append(line, '\n'), MaxFileSize)
}

// Encode returns an event's line. It fills in the version and the time, and cuts long texts short.
func Encode(event Event) ([]byte, error) {
	event.Version = version
	if event.Time.IsZero() {
		event.Time = time.Now().UTC()
	}
	for _, text := range []*string{&event.Host, &event.Method, &event.Path, &event.Rule, &event.Detail} {
		if len(*text) > maxText {
			*text = strings.ToValidUTF8((*text)[:maxText], "") + "…"
		}
	}
	return json.Marshal(event)
}

// AppendRotating adds data to path in one write. Once the file has reached
// limit it becomes path + ".1".
func AppendRotating(path string, data []byte, limit int64) (err error) {
	file, err := os.OpenFile(filepath.Clean(path), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if _, err := file.Write(data); err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil || info.Size() < limit {
		return err
	}
	// Of the writers that see it full, only the first may rename it.
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	current, err := os.Stat(path)
	if err != nil || !os.SameFile(info, current) {
		return safefs.IgnoreMissing(err)
	}
	return os.Rename(path, path+".1")
}
