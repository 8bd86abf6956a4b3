package plan

import (
	"cmp"
	"context"
	"fmt"

	"foundry/internal/fault"
	"foundry/internal/record"
)

// MostAtOnce is how many sandboxes one command may make.
const MostAtOnce = 100

// FanOut turns a request into count of them that start from one commit, each
// with a numbered branch, and a numbered name if the request has a name.
func FanOut(ctx context.Context, host *record.Host, request Request, count int) (requests []Request, err error) {
	name := request.Name
	for nth := 1; nth <= count; nth++ {
		if name != "" {
			request.Name = fmt.Sprintf("%s-%d", name, nth)
			if taken, err := host.Read(request.Name); record.ValidName(request.Name) && err == nil && taken.Phase == record.Ready {
				return nil, record.NameTaken(request.Name)
			}
		}
		if err := request.check(); err != nil {
			return nil, err
		}
		requests = append(requests, request)
	}
	request.Name = ""
	plan, err := begin(ctx, host, request, false)
	if err != nil {
		return nil, err
	}
	if err := plan.holdMirror(ctx, func() error { return plan.findBase(ctx) }); err != nil {
		return nil, err
	}
	for i := range requests {
		each := &requests[i]
		if each.From = plan.Box.Base; name != "" && request.Branch == "" {
			continue // it gets a fresh branch after its name
		}
		each.Branch = fmt.Sprintf("%s-%d", cmp.Or(request.Branch, plan.Box.Branch), i+1)
		if plan.Mirror.Refs.Branch(each.Branch) != "" {
			return nil, fault.New(fault.Exists, "%s already has a branch %s", plan.Mirror.Source.Name, each.Branch).
				Hint("each sandbox gets a new numbered branch; give another BRANCH, or none")
		}
	}
	return requests, nil
}
