package gateway

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"

	"foundry/network/relay"
)

// The numbers of RFC 1928.
const (
	socksVersion = 5
	socksNoAuth  = 0
	socksNoWay   = 0xff
	socksConnect = 1

	socksIPv4 = 1
	socksName = 3
	socksIPv6 = 4

	socksDone        = 0
	socksNotAllowed  = 2
	socksUnreachable = 4
	socksUnsupported = 7
)

func (s *session) serveSOCKS(c *client) {
	address, err := greetSOCKS(c)
	if err != nil {
		relay.Hangup(c)
		return
	}
	s.tunnelTo(c, address, func(refused *refusal) error {
		switch {
		case refused == nil:
			return replySOCKS(c, socksDone)
		case refused.status == http.StatusBadGateway:
			return replySOCKS(c, socksUnreachable)
		}
		return replySOCKS(c, socksNotAllowed)
	})
}

// greetSOCKS reads up to the end of a CONNECT request, and returns its HOST:PORT unchecked.
func greetSOCKS(conn io.ReadWriter) (string, error) {
	var failed error
	take := func(n byte) []byte {
		data := make([]byte, n)
		if failed == nil {
			_, failed = io.ReadFull(conn, data)
		}
		return data
	}
	if methods := take(take(2)[1]); !bytes.Contains(methods, []byte{socksNoAuth}) {
		_, err := conn.Write([]byte{socksVersion, socksNoWay})
		return "", errors.Join(errors.New("the client insists on a login"), err)
	}
	if _, err := conn.Write([]byte{socksVersion, socksNoAuth}); err != nil {
		return "", err
	}
	head := take(4)
	var host string
	switch head[3] {
	case socksIPv4:
		host = net.IP(take(net.IPv4len)).String()
	case socksIPv6:
		host = net.IP(take(net.IPv6len)).String()
	case socksName:
		host = string(take(take(1)[0]))
	}
	port := binary.BigEndian.Uint16(take(2))
	if failed != nil || head[0] != socksVersion || head[1] != socksConnect || host == "" {
		return "", errors.Join(errors.New("only CONNECT is served"), failed, replySOCKS(conn, socksUnsupported))
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port))), nil
}

func replySOCKS(w io.Writer, code byte) error {
	_, err := w.Write([]byte{socksVersion, code, 0, socksIPv4, 0, 0, 0, 0, 0, 0})
	return err
}
