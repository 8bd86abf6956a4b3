package sandbox

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"
)

func TestAProofNeedsItsControlsAndNothingReached(t *testing.T) {
	at := func(address string) []netip.AddrPort {
		return []netip.AddrPort{netip.MustParseAddrPort(address + ":80")}
	}
	for want, change := range map[string]func(control, onHost, beside *outcome){
		"<nil>":                         func(_, _, _ *outcome) {},
		"the engine's host, at 127.0.0": func(_, onHost, _ *outcome) { onHost.reached = onHost.places },
		"has the address 127.1.0.1":     func(_, onHost, _ *outcome) { onHost.places = at("127.1.0.1") },
		"on another network":            func(_, _, beside *outcome) { beside.reached = at("127.2.0.2") },
		"which is the control":          func(control, _, _ *outcome) { control.reached = nil },
		"a test server didn't answer":   func(_, onHost, _ *outcome) { onHost.alive = false },
		"server didn't answer":          func(_, _, beside *outcome) { beside.alive = false },
		"can't be proved: a test":       func(_, _, beside *outcome) { beside.places = at("127.0.0.1") },
	} {
		control := outcome{reached: at("127.1.0.3"), alive: true}
		onHost, beside := outcome{places: at("127.0.0.1"), alive: true}, outcome{places: at("127.1.0.9"), alive: true}
		change(&control, &onHost, &beside)
		err := judge([]netip.Prefix{netip.MustParsePrefix("127.1.0.0/27")}, control, onHost, beside)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAProofEndsWithTheEngineOrTheDay(t *testing.T) {
	now := time.Unix(1e9, 0)
	stored := storedProof{proofVersion, "boot", now}
	got := fmt.Sprint(stored.holds("boot", now.Add(time.Hour)), stored.holds("next", now),
		stored.holds("boot", now.Add(proofLifetime)), storedProof{}.holds("", time.Time{}))
	if got != "true false false false" {
		t.Errorf("got %s", got)
	}
}
