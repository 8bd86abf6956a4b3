package guest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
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

func requestSignature(input io.Reader) (signature []byte, err error) {
	const largest, timeout = 1 << 20, 90 * time.Second
	payload, err := io.ReadAll(io.LimitReader(input, largest+1))
	if err != nil {
		return nil, err
	}
	err = postToGateway(signProxy, signURL, payload, timeout, func(body io.Reader) (err error) {
		signature, err = io.ReadAll(io.LimitReader(body, largest))
		if !bytes.HasSuffix(bytes.TrimSpace(signature), []byte("-----")) {
			return errors.Join(errors.New("the gateway sent no whole signature"), err)
		}
		return nil
	})
	return signature, err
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
