package run

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"foundry/network/gateway"
)

const (
	maxSeen      = 64 << 10
	maxSuspected = 20
	maxLine      = 1 << 10
)

// NetworkDenials returns the gateway's refusals since a moment, oldest first.
func NetworkDenials(refusals []gateway.Refusal, since time.Time) []Denial {
	var denials []Denial
	for _, r := range slices.Backward(refusals) {
		if !r.Last.Before(since) {
			denials = append(denials, Denial{Kind: NetworkDenial, Host: r.Host, Reason: r.Reason, Message: r.Message, Rule: r.Rule})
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
	if s.data = append(s.data, data...); len(s.data) > 2*maxSeen {
		s.data = append(s.data[:0], s.data[len(s.data)-maxSeen:]...)
	}
	return len(data), nil
}

// suspects guesses file denials from the words of strerror. "Permission denied"
// counts only beside a path: ssh and many servers say it too.
func (s *outputTail) suspects() []Denial {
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
