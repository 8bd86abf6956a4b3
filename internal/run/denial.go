package run

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"foundry/internal/fault"
	"foundry/network/gateway"
)

// DenialKind says what was refused.
type DenialKind string

// The kinds of denial.
const (
	NetworkDenial DenialKind = "network"
	FileDenial    DenialKind = "file"
)

// Denial is something that the sandbox refused. Its texts come from the command.
type Denial struct {
	Kind DenialKind `json:"kind"`
	Host string     `json:"host,omitempty"`
	// Path is as the command printed it. It may be relative, or empty.
	Path string `json:"path,omitempty"`
	// Reason is a code: the gateway's, or "read_only" or "no_permission" for a file.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Rule is the host rule that would lift it. It is empty where none can.
	Rule string `json:"rule,omitempty"`
	// Suspected says that it was guessed from the output.
	Suspected bool `json:"suspected"`
	// RefusedBy is set for a host. It is a person or nobody if the request waited for an answer.
	RefusedBy fault.Refuser `json:"refused_by,omitempty"`
}

// The reasons of a file denial.
const (
	ReasonReadOnly     = "read_only"
	ReasonNoPermission = "no_permission"
)

// target is what lifting the denial would open.
func (d Denial) target() string {
	if d.Kind == NetworkDenial {
		return d.Rule
	}
	return d.Path
}

const (
	maxTail      = 64 << 10
	maxSuspected = 20
	maxLine      = 1 << 10
)

// NetworkDenials returns the gateway's refusals since a moment, oldest first.
func NetworkDenials(refusals []gateway.Refusal, since time.Time) []Denial {
	var denials []Denial
	for _, r := range slices.Backward(refusals) {
		if !r.Last.Before(since) {
			denial := Denial{Kind: NetworkDenial, Host: r.Host, Reason: r.Reason, Message: r.Message, Rule: r.Rule}
			denial.RefusedBy = cmp.Or(r.By, fault.ByRule)
			denials = append(denials, denial)
		}
	}
	return denials
}

// outputTail keeps the end of a command's output.
type outputTail struct {
	lock sync.Mutex
	data []byte
}

func (s *outputTail) Write(data []byte) (int, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.data = append(s.data, data...); len(s.data) > 2*maxTail {
		// The rest of a line might begin with half of a value, which redaction would miss.
		_, whole, _ := bytes.Cut(s.data[len(s.data)-maxTail:], []byte("\n"))
		s.data = append(s.data[:0], whole...)
	}
	return len(data), nil
}

// suspectedDenials guesses file denials from the words of strerror. "Permission denied"
// counts only beside a path: ssh and many servers say it too.
func (s *outputTail) suspectedDenials() []Denial {
	s.lock.Lock()
	defer s.lock.Unlock()
	var denials []Denial
	for line := range strings.Lines(string(s.data)) {
		lower := strings.ToLower(line)
		denial := Denial{Kind: FileDenial, Suspected: true}
		switch {
		case len(line) > maxLine:
			continue
		case strings.Contains(lower, "read-only file system"):
			denial.Reason = ReasonReadOnly
		case strings.Contains(lower, "permission denied"), strings.Contains(lower, "operation not permitted"):
			denial.Reason = ReasonNoPermission
		default:
			continue
		}
		denial.Message, denial.Path = strings.ToValidUTF8(strings.TrimSpace(line), "\uFFFD"), pathIn(line)
		if denial.Reason == ReasonNoPermission && !strings.HasPrefix(denial.Path, "/") {
			continue
		}
		if !slices.ContainsFunc(denials, func(d Denial) bool { return d.Path == denial.Path }) {
			if denials = append(denials, denial); len(denials) == maxSuspected {
				break
			}
		}
	}
	return denials
}

// pathIn finds the path in a line such as "touch: cannot touch 'a': Read-only file system".
func pathIn(line string) string {
	for _, pattern := range []string{
		`^.*(?:^|\s)['‘"]([^'’"]+)['’"]`,
		`(?i)(?:cannot create(?: directory)?|can't create|open|mkdir) ([^:]+): (?:read-only|permission|operation)`,
		`(?i)(?:^|: )([^:]+): (?:read-only|permission|operation)`,
	} {
		if found := regexp.MustCompile(pattern).FindStringSubmatch(line); found != nil {
			return found[1]
		}
	}
	return ""
}
