package jail

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"foundry/internal/confine/files"
)

func TestSeatbeltPutsInnerRulesLast(t *testing.T) {
	profile := Seatbelt(files.Layout{
		Regions: []files.Region{
			{Path: "/Users/me", Access: files.Hidden, Dir: true},
			{Path: "/Users/me/app", Access: files.Write, Dir: true},
			{Path: "/Users/me/app/.git/config", Access: files.Read},
		},
		Pinned: []string{"/Users/me/app/.git"},
	}, SeatbeltOptions{ProxyPort: 5000, Tag: "tag"})
	start, rules, _ := strings.Cut(profile, seatbeltBase)
	want := `(version 1)
(deny default (with message "tag"))
(deny file-ioctl (ioctl-command 2147578994) (with message "tag"))
(allow network-outbound (remote tcp "localhost:5000"))
(deny file-read* file-write* file-link (subpath "/Users/me") (with message "tag"))
(allow file-read-metadata (require-all (subpath "/Users/me") (vnode-type DIRECTORY)))
(allow file-read* file-write* (subpath "/Users/me/app"))
(allow file-read* (subpath "/Users/me/app/.git/config"))
(deny file-write* file-link (subpath "/Users/me/app/.git/config") (with message "tag"))
(deny file-write-unlink (literal "/Users/me/app/.git") (with message "tag"))
`
	if diff := cmp.Diff(want, start+rules); diff != "" {
		t.Error(diff)
	}
	for _, word := range []string{"network", "file-write*", "appleevent", "lsopen", "SecurityServer", "trustd"} {
		if strings.Contains(seatbeltBase, word) {
			t.Errorf("the base allows %s", word)
		}
	}
}

// readScheme splits a profile into its strings and all the rest.
func readScheme(profile string) (code string, texts []string) {
	var outside, inside []byte
	for i, quoted := 0, false; i < len(profile); i++ {
		switch c := profile[i]; {
		case c == '"' && quoted:
			texts, inside, quoted = append(texts, string(inside)), nil, false
		case c == '"':
			quoted = true
		case quoted && c == '\\':
			i++
			inside = append(inside, profile[i])
		case quoted:
			inside = append(inside, c)
		default:
			outside = append(outside, c)
		}
	}
	return string(outside), texts
}

func TestSeatbeltKeepsAPathText(t *testing.T) {
	read := func(path string) (string, []string) {
		layout := files.Layout{Regions: []files.Region{{Path: path, Access: files.Write}}}
		return readScheme(Seatbelt(layout, SeatbeltOptions{}))
	}
	plain, _ := read("/plain")
	pieces := rapid.SampledFrom([]string{`"`, `\`, `))`, `(allow default)`, "\n", ";", "#", "é", " ", "%s", "\xff"})
	for seed := range 200 {
		path := "/" + strings.Join(rapid.SliceOf(pieces).Example(seed), "")
		if code, texts := read(path); code != plain || texts[len(texts)-1] != path {
			t.Fatalf("%q reads back as %q in:\n%s", path, texts[len(texts)-1], code)
		}
	}
}

func TestParseLog(t *testing.T) {
	const log = `Filtering the log data using "composedMessage CONTAINS "run-1""
{"eventMessage":"Sandbox: touch(411) deny(1) file-write-create \/Users\/me\/a b (1).txt\nrun-1","processID":0}
{"eventMessage":"3 duplicate reports for Sandbox: touch(411) deny(1) file-write-create \/Users\/me\/a b (1).txt\nrun-1"}
{"eventMessage":"Sandbox: Web Helper(7) deny(1) network-outbound \/private\/var\/run\/some.sock\nrun-1"}
{"eventMessage":"Sandbox: cat(412) deny(1) file-read-data \/Users\/me\/other\nrun-12"}
{"eventMessage":"Sandbox: curl(413) deny(1) mach-lookup com.apple.diagnosticd\nrun-1"}
{"eventMessage":"Sandbox: cat(414) deny(1) file-read-d
{"count":5,"finished":1}
`
	want := []Violation{
		{"file-write-create", "/Users/me/a b (1).txt"}, {"network-outbound", "/private/var/run/some.sock"},
	}
	if diff := cmp.Diff(want, ParseLog([]byte(log), "run-1")); diff != "" {
		t.Error(diff)
	}
}

func TestSeatbeltOpensOnlyTheGivenPortsAndSockets(t *testing.T) {
	const proxy = `(allow network-outbound (remote tcp "localhost:5000"))` + "\n"
	sockets := func(dir string) string {
		return `(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local unix-socket (subpath "` + dir + `")))
(allow network-outbound (remote unix-socket (subpath "` + dir + `")))
`
	}
	for _, c := range []struct {
		options SeatbeltOptions
		want    string
	}{
		{SeatbeltOptions{}, ""},
		{SeatbeltOptions{Sockets: NoSockets}, ""},
		{SeatbeltOptions{Sockets: OwnSockets}, sockets(`/private/tmp/a\"b`)},
		{SeatbeltOptions{Sockets: AllSockets}, sockets("/")},
		{SeatbeltOptions{Ports: []uint16{3000}}, `(allow network-bind network-inbound (local tcp "localhost:3000"))
(allow network-outbound (remote tcp "localhost:3000"))
`},
	} {
		c.options.ProxyPort, c.options.Temp = 5000, `/private/tmp/a"b`
		_, got, found := strings.Cut(Seatbelt(files.Layout{}, c.options), proxy)
		if !found || got != c.want {
			t.Errorf("%+v: got\n%s", c.options, got)
		}
	}
}
