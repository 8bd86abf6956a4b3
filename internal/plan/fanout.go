package plan

import (
	"context"
	"fmt"

	"foundry/internal/fault"
	"foundry/internal/record"
)

// MaxCount is how many sandboxes one command may make.
const MaxCount = 100

// FanOut turns a request into count of them that start from one commit, each
// with a numbered branch, and a numbered name if the request has a name.
func FanOut(ctx context.Context, host *record.Host, request Request, count int) (requests []Request, err error) {
	for nth := 1; nth <= count; nth++ {
		each := request
		if request.Name != "" {
			each.Name = fmt.Sprintf("%s-%d", request.Name, nth)
		}
		if err := each.check(); err != nil {
			return nil, err
		}
		if err := checkNameFree(host, each.Name); err != nil {
			return nil, err
		}
		requests = append(requests, each)
	}
	request.Name = ""
	p, err := begin(ctx, host, request)
	if err != nil {
		return nil, err
	}
	if err := p.base.hold(ctx, func() error { return p.base.fetch(ctx) }); err != nil {
		return nil, err
	}
	for i := range requests {
		each := &requests[i]
		if each.From = p.base.commit; each.Name != "" && each.Branch == "" {
			continue // it gets a fresh branch after its name
		}
		each.Branch = fmt.Sprintf("%s-%d", p.base.branch, i+1)
		if p.base.mirror.Refs.Branch(each.Branch) != "" {
			return nil, fault.New(fault.Exists, "%s already has a branch %s", p.Box.Source.Name, each.Branch).
				Hint("each sandbox gets a new numbered branch; give another BRANCH, or none")
		}
	}
	return requests, nil
}
