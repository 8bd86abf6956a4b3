// Package record is what foundry stores of a sandbox: state.json with its phases, the
// paths of its files, and the locks on them. A Sandbox is that data. This package may
// not start, stop or remove anything: the packages above it do. It is not an API.
package record
