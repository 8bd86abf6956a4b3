// Package relay carries bytes between a sandbox's loopback and its gateway,
// over one multiplexed stream. It holds no policy and no secret: the gateway
// tells it where to listen. It is not an API.
//
// The guest is compiled with it, so it may import only the standard library and yamux.
package relay

import (
	"embed"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"math"
)

const (
	// Version is the version of the messages below.
	Version = 1
	// MaxConnections is how many connections the relay carries at once. Later ones wait. It is more than
	// a gateway serves, as only the gateway can tell a client why it is refused, and log that.
	MaxConnections = 8192
)

// Op is what the gateway asks of the relay.
type Op string

// The operations.
const (
	// Listen accepts at an address until the request's stream closes.
	Listen Op = "listen"
	// Dial joins the request's stream to an address in the sandbox.
	Dial Op = "dial"
	// Guest joins the request's stream to the guest, which sends the Reply.
	Guest Op = "guest"
	// Detach starts another relay, which listens at the address for the gateway that has the request's Key.
	Detach Op = "detach"
)

// Request starts each stream that the gateway opens.
type Request struct {
	Version int    `json:"version"`
	Op      Op     `json:"op"`
	Network string `json:"network"`
	Address string `json:"address"`
	// ID comes back in the Accepted of each connection to this listener.
	ID int `json:"id,omitempty"`
	// Evict ends an earlier relay that still holds the address.
	Evict bool `json:"evict,omitempty"`
	// To, if set, is where the relay joins each connection by itself, with no Accepted.
	To  string      `json:"to,omitempty"`
	Key Fingerprint `json:"key,omitempty"`
}

// Reply answers a Request.
type Reply struct {
	Address string `json:"address,omitempty"`
	Error   string `json:"error,omitempty"`
	// Guest is the version of the guest's protocol. A relay that knows of no guest leaves it zero.
	Guest int `json:"guest,omitempty"`
	// Key is that of a detached relay.
	Key Fingerprint `json:"key,omitempty"`
}

// Accepted starts each stream that the relay opens. For a datagram, one frame
// follows each way.
type Accepted struct {
	ID int `json:"id"`
	// From is the port that a TCP connection comes from.
	From uint16 `json:"from,omitempty"`
}

// Message is what starts a stream.
type Message interface{ Request | Reply | Accepted }

// Send writes a message as one frame.
func Send[M Message](w io.Writer, message M) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return WriteFrame(w, data)
}

// Receive reads a message, and no byte beyond it.
func Receive[M Message](r io.Reader) (M, error) {
	var message M
	data, err := ReadFrame(r)
	if err == nil {
		err = json.Unmarshal(data, &message)
	}
	return message, err
}

// WriteFrame writes data after its length in two bytes, as DNS does over TCP.
func WriteFrame(w io.Writer, data []byte) error {
	size := len(data)
	if size > math.MaxUint16 {
		return errors.New("the frame is too long")
	}
	_, err := w.Write(append(binary.BigEndian.AppendUint16(nil, uint16(size)), data...))
	return err
}

// ReadFrame reads what WriteFrame wrote.
func ReadFrame(r io.Reader) ([]byte, error) {
	var size [2]byte
	if _, err := io.ReadFull(r, size[:]); err != nil {
		return nil, err
	}
	data := make([]byte, binary.BigEndian.Uint16(size[:]))
	_, err := io.ReadFull(r, data)
	return data, err
}

// Source holds this package's files, from which the guest can be compiled.
//
//go:embed conn.go evict_linux.go keys.go listen.go mux.go relay.go remote.go wire.go
var Source embed.FS
