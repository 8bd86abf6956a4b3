package confine

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"foundry/credentials"
	"foundry/state"
)

// bundleLife is how soon a change to the system's roots reaches confined commands.
const bundleLife = time.Hour

// sharedCA returns the CA that confined commands share, and the path of the bundle that they trust.
func sharedCA(ctx context.Context, home state.Home) (ca *credentials.CA, bundle string, err error) {
	if ca, err = credentials.LoadCA(RecordDir(home)); err == nil {
		if bundle = bundlePath(home, ca); isFresh(bundle) {
			return ca, bundle, nil
		}
	}
	err = state.WithLock(ctx, home.Lock("run", "authority"), nil, func() error {
		if ca, err = credentials.EnsureCA(RecordDir(home)); err != nil {
			return err
		}
		bundle = bundlePath(home, ca)
		return writeBundle(ca, bundle)
	})
	return ca, bundle, err
}

func writeBundle(ca *credentials.CA, path string) error {
	data, err := ca.Bundle(os.Getenv)
	if err != nil {
		return err
	}
	// To replace the file would take it from under a command that is about to mount it.
	if old, err := os.ReadFile(filepath.Clean(path)); err == nil && bytes.Equal(old, data) {
		return os.Chtimes(path, time.Time{}, time.Now())
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return state.WriteFile(path, data, 0o600)
}

func bundlePath(home state.Home, ca *credentials.CA) string {
	inputs := ca.CertPEM()
	for _, variable := range credentials.RootVariables() {
		// A file that has changed, or is gone, gives another bundle.
		inputs = fmt.Appendf(inputs, "%q", os.Getenv(variable))
		if info, err := os.Stat(os.Getenv(variable)); err == nil {
			inputs = fmt.Append(inputs, info.ModTime().UnixNano(), info.Size())
		}
	}
	key := sha256.Sum256(inputs)
	return home.Cache("run", fmt.Sprintf("roots-%x.pem", key[:8]))
}

func isFresh(bundle string) bool {
	made, err := os.Stat(bundle)
	return err == nil && time.Since(made.ModTime()) <= bundleLife
}
