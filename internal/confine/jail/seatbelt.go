package jail

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"foundry/internal/confine/files"
)

// seatbeltBase is what any program needs. It names no service that opens
// applications, sends Apple Events, resolves names or holds the keychain.
const seatbeltBase = `(allow process-exec process-fork)
(allow signal process-info* (target same-sandbox))
(allow file-read* user-preference-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.logd")
  (global-name "com.apple.bsd.dirhelper"))
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx") (literal "/dev/dtracehelper")
  (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))
`

// tiocsti is macOS's number for the call that types into a terminal.
const tiocsti = 0x80017472

// SeatbeltOptions are what a profile holds beside its layout.
type SeatbeltOptions struct {
	// Bans hold for a process that outlives the run too, which no quarantine follows.
	Bans []files.Ban
	// ProxyPort is the one way out.
	ProxyPort uint16
	// Ports are those of the host's loopback on which the command may serve, and reach itself.
	Ports []uint16
	// Sockets counts those in Temp as the command's own, since Seatbelt knows only a socket's path.
	Sockets Sockets
	Temp    string
	// AllowTrustd opens the service that checks certificates. It fetches the URLs in them itself.
	AllowTrustd bool
	// Tag marks each refusal in the system's log.
	Tag string
}

// Seatbelt returns a profile for sandbox-exec, in which the last rule that matches decides.
func Seatbelt(layout files.Layout, options SeatbeltOptions) string {
	var profile strings.Builder
	message := "(with message " + quote(options.Tag) + ")"
	fmt.Fprintf(&profile, "(version 1)\n(deny default %s)\n%s", message, seatbeltBase)
	fmt.Fprintf(&profile, "(deny file-ioctl (ioctl-command %d) %s)\n", tiocsti, message)
	fmt.Fprintf(&profile, "(allow network-outbound (remote tcp \"localhost:%d\"))\n", options.ProxyPort)
	for _, port := range options.Ports {
		fmt.Fprintf(&profile, "(allow network-bind network-inbound (local tcp \"localhost:%d\"))\n", port)
		fmt.Fprintf(&profile, "(allow network-outbound (remote tcp \"localhost:%d\"))\n", port)
	}
	if dir, allowed := map[Sockets]string{OwnSockets: options.Temp, AllSockets: "/"}[options.Sockets]; allowed {
		place := "unix-socket (subpath " + quote(dir) + ")"
		fmt.Fprintf(&profile, "(allow system-socket (socket-domain AF_UNIX))\n"+
			"(allow network-bind network-inbound (local %s))\n(allow network-outbound (remote %[1]s))\n", place)
	}
	if options.AllowTrustd {
		profile.WriteString(`(allow mach-lookup (global-name "com.apple.trustd.agent"))` + "\n")
	}
	for _, region := range layout.Regions {
		switch place := "(subpath " + quote(region.Path) + ")"; region.Access {
		case files.Write:
			fmt.Fprintf(&profile, "(allow file-read* file-write* %s)\n", place)
		case files.Read:
			fmt.Fprintf(&profile, "(allow file-read* %s)\n(deny file-write* file-link %[1]s %s)\n", place, message)
		case files.Hidden:
			fmt.Fprintf(&profile, "(deny file-read* file-write* file-link %s %s)\n", place, message)
			// Programs look at each folder on the way to an exception.
			fmt.Fprintf(&profile, "(allow file-read-metadata (require-all %s (vnode-type DIRECTORY)))\n", place)
		}
	}
	for _, pinned := range layout.Pinned {
		fmt.Fprintf(&profile, "(deny file-write-unlink (literal %s) %s)\n", quote(pinned), message)
	}
	for _, ban := range options.Bans {
		profile.WriteString("(deny file-write* file-link (require-all (require-any")
		for _, pattern := range ban.Patterns {
			fmt.Fprintf(&profile, "\n  (regex %s)", quote(pattern))
		}
		profile.WriteString(")")
		for _, pattern := range ban.Except {
			fmt.Fprintf(&profile, "\n  (require-not (regex %s))", quote(pattern))
		}
		fmt.Fprintf(&profile, ") %s)\n", message)
	}
	return profile.String()
}

// quote spells text as a string of the profile's Scheme, in which only these two characters are special.
func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

// Violation is one thing that Seatbelt refused.
type Violation struct {
	// Operation is Seatbelt's name for it, such as file-write-create.
	Operation string
	// Target is a path or an address.
	Target string
}

// ParseLog returns the distinct refusals of files and of the network that carry
// tag, from the output of `log show --style ndjson`.
func ParseLog(output []byte, tag string) []Violation {
	form := regexp.MustCompile(`(?s)\(\d+\) deny(?:\(\d+\))? ((?:file|network)-[\w*-]+) (.+?)\s+` +
		regexp.QuoteMeta(tag) + `\s*$`)
	var violations []Violation
	for line := range bytes.Lines(output) {
		var entry struct {
			Message string `json:"eventMessage"`
		}
		if json.Unmarshal(line, &entry) != nil {
			continue
		}
		match := form.FindStringSubmatch(entry.Message)
		if match != nil && !slices.Contains(violations, Violation{match[1], match[2]}) {
			violations = append(violations, Violation{match[1], match[2]})
		}
	}
	return violations
}
