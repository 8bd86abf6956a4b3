// Package gatewayd runs a sandbox's gateway as a detached process, and lets commands find, call and end it.
// It also stores what outlives that process: added rules, forwarded ports and counters.
//
// A remote gateway runs in a pod instead. The detached process is then its link, which answers commands in the same
// way, copies its records, and serves what needs the user's machine. The pod works on without it.
//
// It knows a sandbox only by its folder. Whatever needs the record or a container is handed in, as Hooks.
package gatewayd
