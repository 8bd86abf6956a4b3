package gateway

import (
	"bytes"
	"io"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"foundry/network"
)

func FuzzSOCKSGreeting(f *testing.F) {
	f.Add([]byte("\x05\x01\x00\x05\x01\x00\x03\x06a.test\x01\xbb"))
	f.Add([]byte("\x05\x01\x00\x05\x01\x00\x01\x7f\x00\x00\x01\x00\x50"))
	f.Add([]byte("\x05\x01\x02"))
	f.Fuzz(func(t *testing.T, data []byte) {
		greet := func(data []byte) (string, int, error) {
			input := bytes.NewReader(data)
			address, err := greetSOCKS(struct {
				io.Reader
				io.Writer
			}{input, io.Discard})
			return address, len(data) - input.Len(), err
		}
		if address, used, err := greet(data); err == nil {
			if _, _, err := greet(data[:used-1]); err == nil {
				t.Errorf("read past the request for %q", address)
			}
		}
	})
}

func FuzzDNSQuery(f *testing.F) {
	f.Add([]byte("\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x01a\x04test\x00\x00\x01\x00\x01"))
	f.Fuzz(func(t *testing.T, query []byte) {
		reply, err := answerDNS(query, func(string, dnsmessage.Type) (netip.Addr, bool) {
			return sharedAddress(), true
		})
		if err == nil && (!bytes.Equal(reply[:2], query[:2]) || len(reply) > 512) {
			t.Errorf("answered %q", reply)
		}
	})
}

func FuzzTLSHello(f *testing.F) {
	hello := "\x03\x03" + strings.Repeat("r", 32) +
		"\x00\x00\x02\xc0\x2b\x01\x00\x00\x0f\x00\x00\x00\x0b\x00\x09\x00\x00\x06A.test"
	record := "\x16\x03\x01\x00\x3e\x01\x00\x00\x3a" + hello
	if name, err := readHello(strings.NewReader(record)); name != "a.test" {
		f.Fatalf("the seed gave %q, %v", name, err)
	}
	f.Add([]byte(record))
	f.Fuzz(func(t *testing.T, data []byte) {
		if name, err := readHello(bytes.NewReader(data)); err == nil && name != "" {
			equal(t, must(network.NormalizeHost(name)), name)
		}
	})
}

func FuzzPathKeepsItsSegments(f *testing.F) {
	f.Add("/a%2fb|c/\"")
	f.Fuzz(func(t *testing.T, path string) {
		if u, err := url.ParseRequestURI("/" + path); err == nil {
			written, _, _ := strings.Cut("/"+path, "?")
			keepEscapes(u)
			equal(t, strings.Count(u.EscapedPath(), "/"), strings.Count(written, "/"))
		}
	})
}

func FuzzMeter(f *testing.F) {
	f.Add([]byte(anthropicStream))
	f.Fuzz(func(t *testing.T, reply []byte) {
		must((&meter{spend: func(tokens int64) { equal(t, tokens > 0, true) }}).Write(reply))
	})
}

func FuzzAgentMessage(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x01\x0b"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if message, err := readAgentMessage(bytes.NewReader(data)); err == nil {
			var again bytes.Buffer
			check(t, writeAgentMessage(&again, message))
			equal(t, len(message) > 0 && bytes.HasPrefix(data, again.Bytes()), true)
		}
	})
}
