//go:build !faults

// Package crashpoint marks the steps of a lifecycle, so that tests can fail or
// kill foundry at each of them. Only a build with the tag "faults" has the
// switch; in any other, a mark does nothing.
package crashpoint

// At marks the moment after the step name.
func At(string) error { return nil }
