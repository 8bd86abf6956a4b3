package gateway

import (
	"encoding/binary"
	"math"
)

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
