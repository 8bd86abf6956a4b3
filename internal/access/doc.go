// Package access changes what an existing sandbox may reach: its host rules, forwarded ports and credentials.
// It changes nothing for new sandboxes, and asks nobody: that is for its callers.
package access
