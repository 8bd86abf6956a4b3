package guest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"foundry/internal/proctree"
)

// These are the gateway's ProxyAddress and SignURL. The guest can't import that package.
const (
	signProxy = "127.0.0.2:3128"
	signURL   = "http://foundry.internal/sign"
)

// runSigner has the gateway sign its input. Checking a signature needs no key of the user's, and is left to gpg.
func runSigner(args []string) (code int, err error) {
	if !slices.Contains(args, "-bsau") {
		gpg, err := proctree.LookPath("gpg", os.Getenv("PATH"), ".")
		if err != nil {
			return 1, errors.New("this sandbox has no gpg; check signatures on the host")
		}
		return 1, syscall.Exec(gpg, append([]string{"gpg"}, args...), os.Environ()) //nolint:gosec // as git would
	}
	signature, err := requestSignature(os.Stdin)
	if err != nil {
		return 1, tellGitsUser(err)
	}
	if _, err := os.Stdout.Write(signature); err != nil {
		return 1, err
	}
	_, err = os.Stderr.WriteString("\n[GNUPG:] SIG_CREATED \n")
	return 0, err
}

// requestSignature speaks HTTP/1.0 by hand, since net/http would double the size of the guest.
func requestSignature(input io.Reader) (signature []byte, err error) {
	const largest, patience = 1 << 20, 90 * time.Second
	payload, err := io.ReadAll(io.LimitReader(input, largest+1))
	if err != nil {
		return nil, err
	}
	conn, err := net.Dial("tcp", signProxy)
	if err != nil {
		return nil, fmt.Errorf("the gateway, which signs, can't be reached: %w", err)
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	_, unsent := fmt.Fprintf(conn, "POST %s HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s", signURL, len(payload), payload)
	reply, err := io.ReadAll(io.LimitReader(conn, largest))
	head, body, whole := bytes.Cut(reply, []byte("\r\n\r\n"))
	switch {
	case whole && !bytes.HasPrefix(head, []byte("HTTP/1.0 200 ")):
		return nil, errors.New(strings.TrimPrefix(strings.TrimSpace(string(body)), "foundry: "))
	case !bytes.HasSuffix(bytes.TrimSpace(body), []byte("-----")):
		return nil, errors.Join(errors.New("the gateway sent no signature"), unsent, err)
	}
	return body, nil
}

// tellGitsUser writes to git's own stderr, as older gits hide what their signing program says. It returns the failure
// if it couldn't.
func tellGitsUser(failure error) error {
	stderr, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/2", os.Getppid()), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return failure
	}
	if _, err = fmt.Fprintf(stderr, "%s: %v\n", Signer, failure); errors.Join(err, stderr.Close()) != nil {
		return failure
	}
	return nil
}
