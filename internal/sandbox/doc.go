// Package sandbox is a sandbox's lifecycle: it is made, started, stopped, forked, rewound, destroyed and
// restored, each whole or not at all. steps.go lists how one is made and removed. The package reaches
// containers only through package backend, may not print, and runs a user's command only through
// record.Host's Commands. It is not an API.
package sandbox
