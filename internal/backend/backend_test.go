package backend_test

import (
	"strings"
	"testing"
	"time"

	"foundry/internal/backend"
	"foundry/internal/backend/backendtest"
)

func TestABackEndThatWouldBeWeakerIsRefused(t *testing.T) {
	limits := backend.Container{Limits: backend.Limits{Memory: 1 << 30, CPUs: 2, PIDs: 100}, Runtime: "runsc"}
	for want, weaken := range map[string]func(*backend.Facts){
		"seccomp":         func(f *backend.Facts) { f.Seccomp = false },
		"limit memory":    func(f *backend.Facts) { f.LimitsMemory = false },
		"and processes":   func(f *backend.Facts) { f.LimitsPIDs = false },
		"CPU time":        func(f *backend.Facts) { f.LimitsCPU = false },
		"more than the 1": func(f *backend.Facts) { f.CPUs = 1 },
		"limit swap":      func(f *backend.Facts) { f.LimitsSwap = false },
		"no runtime":      func(f *backend.Facts) { f.Runtimes = []string{"runc"} },
	} {
		facts := backendtest.New().About
		facts.Runtimes = []string{"runc", "runsc"}
		if err := facts.Check(limits); err != nil || len(facts.Shortfalls()) > 0 {
			t.Fatalf("a back end that can do all gave %v, and %q", err, facts.Shortfalls())
		}
		weaken(&facts)
		if err := facts.Check(limits); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %q", err, want)
		}
		accepting := limits
		accepting.Accept = []backend.Weakness{backend.NoSeccomp, backend.NoSwapLimit, backend.Warnings}
		if err := facts.Check(accepting); (err == nil) != (!facts.Seccomp || !facts.LimitsSwap) {
			t.Errorf("with every weakness accepted, %q gave %v", want, err)
		}
		if err := facts.Check(backend.Container{}); (err == nil) != facts.Seccomp {
			t.Errorf("with no limits asked for, %q gave %v", want, err)
		}
	}
}

func TestAMissingAbilityIsNamed(t *testing.T) {
	if _, err := backend.As[backend.Meter](backendtest.New()); err == nil || !strings.Contains(err.Error(), "Meter") {
		t.Errorf("got %v", err)
	}
}

func TestCoresAreCountedOnlyWithinOneRunOfAContainer(t *testing.T) {
	first := backend.Usage{At: time.Unix(10, 0), CPU: 5 * time.Second}
	if cores, ok := (backend.Usage{At: time.Unix(12, 0), CPU: 8 * time.Second}).CoresSince(first); !ok || cores != 1.5 {
		t.Errorf("got %v cores, %v", cores, ok)
	}
	restarted := backend.Usage{At: time.Unix(12, 0), CPU: time.Second}
	for _, pair := range [][2]backend.Usage{{{}, first}, {first, first}, {first, restarted}} {
		if cores, ok := pair[1].CoresSince(pair[0]); ok {
			t.Errorf("%v gave %v cores", pair, cores)
		}
	}
}
