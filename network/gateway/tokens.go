package gateway

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"

	"foundry/credentials"
)

// checkBudget refuses a model call once the sandbox's tokens are spent. Calls
// that are under way finish, so the count may pass the budget.
func (x *exchange) checkBudget(r *http.Request) *refusal {
	budget := x.gateway.config.Settings.MaxTokens
	if budget <= 0 || !slices.ContainsFunc(x.used, (*grant).buysTokens) {
		return nil
	}
	if used := x.gateway.Usage().Tokens; used >= budget {
		refused := forbidden("token_budget", "this sandbox has used %d tokens, and its budget is %d", used, budget)
		// Clients retry a 429, and take a 403 for a bad key.
		refused.status = http.StatusPaymentRequired
		return refused
	}
	if r.Header.Get("Upgrade") != "" {
		refused := forbidden("token_budget", "a budget can't be enforced on a WebSocket, so use plain requests")
		// At this status alone Codex turns to HTTP at once.
		refused.status = http.StatusUpgradeRequired
		return refused
	}
	return nil
}

func (g *grant) buysTokens() bool {
	return g.Provider != "" && g.Provider != credentials.GitHub || g.metered.Load()
}

// metered counts the tokens that the reply to a POST reports, as they pass.
func (x *exchange) metered(method string, body io.Reader) io.Reader {
	if method != http.MethodPost || !x.mayReportTokens() {
		return body
	}
	return io.TeeReader(body, &meter{spend: x.spend})
}

// meteredSocket is metered for what a server says on a WebSocket.
func (x *exchange) meteredSocket(socket io.Reader) io.Reader {
	if !x.mayReportTokens() {
		return socket
	}
	return io.TeeReader(socket, &socketMeter{spend: x.spend})
}

func (x *exchange) mayReportTokens() bool {
	return len(x.used) > 0 && x.used[0].Provider != credentials.GitHub
}

func (x *exchange) spend(tokens int64) {
	x.used[0].metered.Store(true)
	x.gateway.recorder.tokens.Add(tokens)
	x.gateway.recorder.changed()
}

// meter finds the usage fields of Anthropic, OpenAI and Gemini in JSON or in
// events, however they are cut. Within a reply each field only grows.
type meter struct {
	spend func(tokens int64)
	// tail is the end of what was seen, in which a field may have begun.
	tail    []byte
	inUsage bool
	parts   [6]int64
	total   int64
	spent   int64
}

const meterOverlap = 96

func (m *meter) Write(p []byte) (int, error) {
	data := slices.Concat(m.tail, p)
	m.tail = data[max(0, len(data)-meterOverlap):]
	// In a model's text the quotes are escaped, so it can't imitate these.
	m.inUsage = m.inUsage || bytes.Contains(data, []byte(`"usage"`)) || bytes.Contains(data, []byte(`"usageMetadata"`))
	if !m.inUsage {
		return len(p), nil
	}
	var sum int64
	for i, name := range []string{
		"input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens",
		"prompt_tokens", "completion_tokens",
	} {
		m.parts[i] = max(m.parts[i], largest(data, name))
		sum += m.parts[i]
	}
	m.total = max(m.total, largest(data, "total_tokens"), largest(data, "totalTokenCount"))
	if now := max(sum, m.total); now > m.spent {
		m.spend(now - m.spent)
		m.spent = now
	}
	return len(p), nil
}

// largest returns the largest value of a field in data. A number that is cut
// short is too small, and is read again with the next piece.
func largest(data []byte, name string) (most int64) {
	for key := []byte(`"` + name + `"`); ; {
		var found bool
		if _, data, found = bytes.Cut(data, key); !found {
			return most
		}
		value := bytes.TrimLeft(data, ": \t\r\n")
		digits := value[:len(value)-len(bytes.TrimLeft(value, "0123456789"))]
		if n, err := strconv.ParseInt(string(digits), 10, 40); err == nil {
			most = max(most, n)
		}
	}
}

// socketMeter counts the tokens that a server reports on a WebSocket, where each message is a reply of its own.
// A server's frames are not masked, and the gateway lets it agree to no compression (RFC 6455).
type socketMeter struct {
	spend   func(tokens int64)
	message *meter
	// head is the start of a frame, until its length is known. left is what remains of its payload.
	head    []byte
	left    int64
	control bool
}

const (
	opcodeContinuation = 0
	firstControlOpcode = 8
)

func (s *socketMeter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if s.left == 0 {
			s.head, rest = append(s.head, rest[0]), rest[1:]
			s.startFrame()
			continue
		}
		payload := rest[:min(int64(len(rest)), s.left)]
		if s.message != nil && !s.control {
			if _, err := s.message.Write(payload); err != nil {
				return 0, err
			}
		}
		s.left, rest = s.left-int64(len(payload)), rest[len(payload):]
	}
	return len(p), nil
}

// startFrame does nothing until the head is whole.
func (s *socketMeter) startFrame() {
	if len(s.head) < 2 {
		return
	}
	switch short, long := s.head[1]&0x7f, s.head[2:]; {
	case short < 126:
		s.left = int64(short)
	case short == 126 && len(long) == 2:
		s.left = int64(binary.BigEndian.Uint16(long))
	case short == 127 && len(long) == 8:
		s.left = int64(binary.BigEndian.Uint64(long) & math.MaxInt64)
	default:
		return
	}
	opcode := s.head[0] & 0x0f
	s.head, s.control = s.head[:0], opcode >= firstControlOpcode
	if opcode != opcodeContinuation && !s.control {
		s.message = &meter{spend: s.spend}
	}
}
