package sandbox_test

import (
	"os"
	"testing"
	"time"

	"foundry/internal/record"
	"foundry/internal/sandbox"
)

func TestASandboxThatIsUsedAfterItWasChosenAsIdleStays(t *testing.T) {
	w := newWorld(t)
	box, yesterday := w.create(request("box")), time.Now().Add(-24*time.Hour)
	check(t, sandbox.Stop(t.Context(), box, 0))
	box.CreatedAt = yesterday
	check(t, box.Save())
	options := sandbox.DestroyAllOptions{
		Filter: sandbox.Filter{Idle: new(time.Hour)}, Done: func(sandbox.DestroyResult) {},
	}
	destroy := func() sandbox.DestroyResult {
		return sandbox.DestroyAll(t.Context(), w.host, []*record.Sandbox{box}, options).Results[0]
	}
	check(t, box.Touch())
	if got := destroy(); got.Result != sandbox.Skipped || got.Reason != "it has been used meanwhile" {
		t.Errorf("after a use: %+v", got)
	}
	check(t, os.Chtimes(box.Path(record.ActivityFile), yesterday, yesterday))
	if got := destroy(); got.Result != sandbox.Destroyed {
		t.Errorf("a day after its last use: %+v", got)
	}
}
