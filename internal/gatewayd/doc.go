// Package gatewayd runs a sandbox's gateway as a detached process, and lets commands find, call and end it.
// It also stores what outlives that process: added rules, forwarded ports and counters.
//
// It knows a sandbox only by its folder. Whatever needs the record or a container is handed in, as Hooks.
package gatewayd
