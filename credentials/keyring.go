package credentials

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/zalando/go-keyring"
)

const (
	keyringService = "foundry"
	// keyringTimeout lets a person type the password of a locked keyring.
	keyringTimeout = 30 * time.Second
)

// inKeyring makes a call of the library, which has no deadline of its own. One that is given up on is left running.
func inKeyring(ctx context.Context, call func() (string, error)) (string, error) {
	silent := fmt.Errorf("it is locked, or gave no answer within %s", keyringTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, keyringTimeout, silent)
	defer cancel()
	type answer struct {
		value string
		err   error
	}
	answers := make(chan answer, 1)
	go func() {
		a := answer{err: findBus()}
		if a.err == nil {
			a.value, a.err = call()
		}
		answers <- a
	}()
	select {
	case a := <-answers:
		return a.value, a.err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// findBus fails where the library would run dbus-launch from the PATH, and leave a bus of its own behind.
func findBus() error {
	if runtime.GOOS == "darwin" {
		return nil
	}
	bus, err := dbus.SessionBusPrivateNoAutoStartup()
	if err != nil {
		return fmt.Errorf("this session has no D-Bus (%w)", err)
	}
	return bus.Close()
}

func keyringSet(ctx context.Context, account string, secret Secret) error {
	_, err := inKeyring(ctx, func() (string, error) {
		return "", keyring.Set(keyringService, account, secret.Reveal())
	})
	return err
}

func keyringGet(ctx context.Context, account string) (string, error) {
	return inKeyring(ctx, func() (string, error) { return keyring.Get(keyringService, account) })
}

// keyringDelete succeeds for an entry that is absent.
func keyringDelete(ctx context.Context, account string) error {
	_, err := inKeyring(ctx, func() (string, error) { return "", keyring.Delete(keyringService, account) })
	if err != nil && !errors.Is(err, keyring.ErrNotFound) {
		return fmt.Errorf("the keyring still has the entry %q of the service %s: %w", account, keyringService, err)
	}
	return nil
}
