// Package run is the only way to run a user's command. Runner checks the command against the rules, asks a person if
// needed, runs it within its limits, and writes the audit log. After a denial it may offer more access, and try again.
//
// exec, jobs, MCP, the tests of compare, set-up commands and the session's command all pass it, and so does
// `foundry run`, with an Executor of its own. The package prints nothing, and asks only through Runner.Ask.
package run
