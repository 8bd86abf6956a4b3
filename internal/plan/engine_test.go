package plan

import (
	"fmt"
	"net/netip"
	"testing"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/project/services"
	"foundry/internal/record"
	"foundry/worktree/worktreetest"
)

func TestASandboxOfTheFirstReleaseStaysOnAnEngineThatCannotLimitSwap(t *testing.T) {
	f := newFixture(t, nil)
	p := f.plan(Request{})
	box, engine := p.Box, p.Runtime.Engine
	engine.LimitsSwap = false
	f.wantIn(fault.HintOf(checkEngine(box, engine, p.Config)), "`foundry config add engine.accept swap`", true)
	box.Version = 1
	worktreetest.NoError(t, checkEngine(box, engine, p.Config))
	f.wantSaid("can't limit swap")
	f.equal("what it accepts", box.Settings.Accept, []backend.Weakness{backend.NoSwapLimit, backend.Warnings})
	engine.Seccomp = false
	f.wantIn(fmt.Sprint(checkEngine(box, engine, p.Config)), "seccomp", true)
}

func TestWhatTheConfigAcceptsCountsForASandboxThatExists(t *testing.T) {
	f := newFixture(t, nil)
	box := f.plan(Request{}).Box
	f.equal("how much it accepts", len(Accepted(box)), 0)
	f.configure("engine: {accept: [warnings]}")
	f.equal("what it accepts", Accepted(box), []backend.Weakness{backend.Warnings})
}

func TestServicesHaveFixedAddressesWhereNoNameServerAnswers(t *testing.T) {
	const fixed = "127.0.0.3 map[cache:127.0.0.4 db:127.0.0.3 dev:127.0.0.2 pg:127.0.0.3]"
	for _, c := range []struct {
		runtime      string
		noNameServer bool
		want         string
	}{{"", false, "invalid IP map[]"}, {"runsc", false, fixed}, {"", true, fixed}} {
		box := &record.Sandbox{}
		box.Subnet, box.Settings.Runtime = netip.MustParsePrefix("127.0.0.0/27"), c.runtime
		box.Settings.Project.Services = []services.Service{{Name: "db", Aliases: []string{"pg"}}, {Name: "cache"}}
		db := describeService(box, box.Settings.Project.Services[0], backend.Facts{NoNameServer: c.noNameServer})
		if got := fmt.Sprint(db.Address, " ", db.Hosts); got != c.want || db.Runtime != c.runtime {
			t.Errorf("%+v gave %s under %q", c, got, db.Runtime)
		}
	}
}
