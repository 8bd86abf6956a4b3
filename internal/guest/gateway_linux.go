package guest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"
)

// postToGateway sends a request to one of the gateway's own URLs, and has read take the body of a successful answer.
// It speaks by hand, since net/http would double the guest's size. In HTTP/1.0 a body lasts until the connection ends.
func postToGateway(proxy, url string, body []byte, timeout time.Duration, read func(io.Reader) error) error {
	address, err := netip.ParseAddrPort(proxy)
	if err != nil {
		return err
	}
	conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(address))
	if err != nil {
		return fmt.Errorf("the sandbox's gateway doesn't answer, which `foundry start` repairs: %w", err)
	}
	defer conn.Close() //nolint:errcheck // The answer has been read.
	if err := conn.SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	// The gateway may refuse a request, and say why, before it has taken all of it.
	_, unsent := fmt.Fprintf(conn, "POST %s HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s", url, len(body), body)
	answer := bufio.NewReader(conn)
	status, err := answer.ReadString('\n')
	for header := status; err == nil && header != "\r\n"; {
		header, err = answer.ReadString('\n')
	}
	if err != nil {
		return fmt.Errorf("the sandbox's gateway gave no answer: %w", errors.Join(unsent, err))
	}
	if strings.HasPrefix(status, "HTTP/1.0 200 ") {
		return read(answer)
	}
	why, err := io.ReadAll(io.LimitReader(answer, 4<<10))
	if len(why) == 0 {
		return errors.Join(fmt.Errorf("the gateway answers %q", strings.TrimSpace(status)), err)
	}
	return errors.New(printable(strings.TrimPrefix(strings.TrimSpace(string(why)), "foundry: ")))
}
