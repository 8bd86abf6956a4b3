//go:build acceptance

package acceptance

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"
	"time"
)

var (
	soakKills = flag.Int("soak.kills", 24, "how many commands TestSoak cuts short")
	soakFor   = flag.Duration("soak.for", 0, "how long TestSoak runs, in place of -soak.kills")
	soakSeed  = flag.Uint64("soak.seed", 0, "the seed of TestSoak; 0 draws one")
)

// The ways to cut a command short.
const (
	killAlone        = "SIGKILL"
	killGroup        = "SIGKILL to the group"
	killWithGateways = "SIGKILL with the gateways"
	ctrlC            = "Ctrl-C"
)

// A soak counts the signals that reached a command before it had finished.
type soak struct {
	began     time.Time
	mu        sync.Mutex
	kills     int
	byCommand map[string]int
	bySignal  map[string]int
}

// TestSoak cuts random commands short, by a random signal at a random moment, in two homes at once.
// The seed fixes those choices. Just where a command has got to by then is up to the machine.
func TestSoak(t *testing.T) {
	t.Parallel()
	seed := cmp.Or(*soakSeed, rand.Uint64())
	s := &soak{began: time.Now(), byCommand: map[string]int{}, bySignal: map[string]int{}}
	t.Logf("seed %d", seed)
	t.Cleanup(func() {
		took := time.Since(s.began).Round(time.Second)
		t.Logf("seed %d: %d kills in %s: %v %v", seed, s.kills, took, s.bySignal, s.byCommand)
	})
	for home := range uint64(2) {
		t.Run(fmt.Sprint("home", home), func(inner *testing.T) {
			fixture, random := newCrashFixture(newWorld(inner), false), rand.New(rand.NewPCG(seed, home))
			took := map[string]time.Duration{}
			for !t.Failed() && !s.over() {
				s.round(fixture, random, took)
			}
			inner.Logf("%d commands were left for the next to finish or undo", fixture.recovered)
		})
	}
}

func (s *soak) over() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if *soakFor > 0 {
		return time.Since(s.began) >= *soakFor
	}
	return s.kills >= *soakKills
}

// round sends a signal to one command. took holds how long each command is known to last.
func (s *soak) round(fixture *crashFixture, random *rand.Rand, took map[string]time.Duration) {
	const firstGuess = 500 * time.Millisecond
	cases := crashCases()
	c, share := cases[random.IntN(len(cases))], random.Float64()
	signal := []string{killAlone, killGroup, killWithGateways, ctrlC, ctrlC}[random.IntN(5)]
	lasts := cmp.Or(took[c.command], firstGuess)
	delay := time.Duration(share * float64(lasts))
	// A merge changes the checkout in so short a part of its time that the moment is drawn from that part.
	fromIntent := c.command == "merge" && random.IntN(4) > 0
	if fromIntent {
		delay /= 8
	}
	fixture.crashAndCheck(c, fmt.Sprintf("%s at %s of %s", signal, delay, lasts), func(args []string) result {
		began := time.Now()
		p := fixture.start(fixture.command(fixture.bin, args...))
		ended := make(chan error, 1)
		go func() { ended <- p.cmd.Wait() }()
		for fromIntent && len(ended) == 0 && len(fixture.glob("intents/*.json")) == 0 {
			<-time.After(time.Millisecond)
		}
		select {
		case <-ended:
			took[c.command] = time.Since(began)
		case <-time.After(delay):
			signalled := sendSignal(p, signal)
			<-ended
			// The guess grows until a command outruns its signal, so that the last steps are reached too.
			if !fromIntent {
				took[c.command] = lasts + lasts/20
			}
			if signalled {
				s.count(c.command, signal)
			}
		}
		r := result{args, p.stdout.String(), p.stderr.String(), p.cmd.ProcessState.ExitCode()}
		if signal == killWithGateways {
			fixture.killGateways()
		}
		return r
	})
}

// sendSignal reports whether the process was still there.
func sendSignal(p *process, signal string) bool {
	switch signal {
	case ctrlC:
		return syscall.Kill(-p.cmd.Process.Pid, syscall.SIGINT) == nil
	case killGroup:
		return syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) == nil
	}
	return p.cmd.Process.Kill() == nil
}

func (s *soak) count(command, signal string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kills++
	s.byCommand[command]++
	s.bySignal[signal]++
}
