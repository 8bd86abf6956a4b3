package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestARepairCountsOnlyIfTheCheckThenPasses(t *testing.T) {
	for name, c := range map[string]struct {
		fix, helps bool
		failure    error
		want       Status
	}{
		"not asked for": {helps: true, want: Fail},
		"it helps":      {fix: true, helps: true, want: OK},
		"it doesn't":    {fix: true, want: Fail},
		"it fails":      {fix: true, helps: true, failure: errors.New("no room"), want: Fail},
	} {
		repaired := false
		repair := func(context.Context) error { repaired = c.helps; return c.failure }
		e := &examination{Report{Ready: true}, c.fix}
		e.run(t.Context(), []probe{
			{"first", func(context.Context) Check {
				if repaired {
					return ok("whole")
				}
				return failed(errors.New("broken"), "repair it").repairedBy(repair)
			}},
			{"second", func(context.Context) Check { return warned("a warning", "") }},
		})
		first, passes := e.Checks[0], c.want == OK
		if first.Name != "first" || first.Status != c.want || first.Fixed != passes || e.Ready != passes {
			t.Errorf("%s: got %+v", name, e.Report)
		}
		if strings.Contains(first.Detail, "no room") != (c.failure != nil) {
			t.Errorf("%s: the detail is %q", name, first.Detail)
		}
	}
}

func TestVersionsCompareByTheirNumbers(t *testing.T) {
	rising := []string{"1.99.9", "2.9.5", "2.32", "2.32.0.rc1", "2.39.5", "2.100.0.windows.1", "3.0"}
	for i := range rising[1:] {
		if slices.Compare(numbers(rising[i]), numbers(rising[i+1])) >= 0 {
			t.Errorf("%s is not before %s", rising[i], rising[i+1])
		}
	}
}
