package status

import (
	"cmp"
	"context"
	"sync"
	"time"

	"foundry/internal/backend"
	"foundry/internal/record"
	"foundry/internal/sandbox"
	"foundry/worktree"
)

// Infos reports on many sandboxes, with one call to each of their engines. It reads their files meanwhile.
func Infos(ctx context.Context, boxes []*record.Sandbox) []record.Info {
	type answer struct {
		containers map[string]backend.Status
		err        error
	}
	answers := map[backend.Endpoint]*answer{}
	var asking sync.WaitGroup
	for _, box := range boxes {
		if answers[box.Docker.Endpoint] == nil && box.ID != "" {
			said := &answer{}
			answers[box.Docker.Endpoint] = said
			asking.Go(func() { said.containers, said.err = listContainers(ctx, box) })
		}
	}
	found := make([]onDisk, len(boxes))
	for i, box := range boxes {
		found[i] = readDisk(box)
	}
	asking.Wait()
	infos := make([]record.Info, len(boxes))
	sandbox.InParallel(len(boxes), func(i int) {
		if box, said := boxes[i], answers[boxes[i].Docker.Endpoint]; said != nil && box.HasRemoteGateway() {
			container, pod := said.containers[found[i].info.Container], said.containers[string(record.GatewayPod(box))]
			found[i] = found[i].withGatewayPod(ctx, container, pod, len(boxes) <= mostLooks)
		}
	})
	for i, box := range boxes {
		said := cmp.Or(answers[box.Docker.Endpoint], &answer{})
		infos[i] = found[i].sumUp(ctx, said.containers[found[i].info.Container], said.err)
	}
	return infos
}

// listContainers returns all of foundry's containers on the sandbox's engine, by name.
func listContainers(ctx context.Context, box *record.Sandbox) (map[string]backend.Status, error) {
	brief, cancel := box.Briefly(ctx)
	defer cancel()
	engine, err := box.Engine(brief)
	if err == nil && box.Docker.OnCluster() {
		// A cluster that has answered gets the time that thousands of pods take.
		_, err = engine.Facts(brief)
		brief = ctx
	}
	if err != nil {
		return nil, err
	}
	containers, err := engine.List(brief, backend.Owner{Anyone: true}, backend.KindContainer)
	byName := make(map[string]backend.Status, len(containers))
	for _, container := range containers {
		byName[container.Name] = container.Status
	}
	return byName, err
}

// AddWork fills in the Work of each of infos, which describe boxes. It looks
// only into those whose gateway has yet to, and leaves out what takes too long.
func AddWork(ctx context.Context, boxes []*record.Sandbox, infos []record.Info) {
	l := listing{infos: func() []record.Info { return infos }}
	l.addWork(ctx, boxes)
}

// List is Infos with each sandbox's work. It syncs the running sandboxes that have new commits,
// since a gateway takes a moment to do that by itself.
func List(ctx context.Context, boxes []*record.Sandbox) []record.Info {
	l := listing{infos: sync.OnceValue(func() []record.Info { return Infos(ctx, boxes) }), syncs: true}
	l.many = len(boxes) > mostLooks
	go l.infos()
	l.addWork(ctx, boxes)
	return l.infos()
}

// mostLooks is how many sandboxes a list may have, and still ask those on a cluster. Each is a round trip to it.
const mostLooks = 100

// listing reads the work of many sandboxes. It waits for their infos, and so for the engine, only where it must.
type listing struct {
	infos    func() []record.Info
	syncs    bool
	many     bool
	branches sandbox.Branches
}

func (l *listing) addWork(ctx context.Context, boxes []*record.Sandbox) {
	const patience = 20 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	works, failures := make([]*record.Work, len(boxes)), make([]error, len(boxes))
	sandbox.InParallel(len(boxes), func(i int) {
		if boxes[i].Damage == nil {
			works[i], failures[i] = l.readWork(ctx, boxes[i], func() record.Status { return l.infos()[i].Status })
		}
	})
	for i, infos := 0, l.infos(); i < len(infos); i++ {
		// After a failure the listing shows that the work is unknown, and `status` says why.
		if failures[i] == nil && hasWork(infos[i].Status) {
			infos[i].Work = works[i]
		}
	}
}

func hasWork(status record.Status) bool { return status != record.Broken && status != record.Unknown }

func (l *listing) readWork(
	ctx context.Context, box *record.Sandbox, status func() record.Status,
) (*record.Work, error) {
	// On a cluster a list looks only through a gateway, since any other way takes calls, or a pod, for each sandbox.
	frugal := l.syncs && box.Docker.OnCluster()
	runs := func() bool {
		return (!frugal || !l.many) && (status() == record.Running || status() == record.Degraded && !frugal)
	}
	if l.syncs && box.InVolumes() && runs() {
		if err := sandbox.LookIfRunning(ctx, box); err != nil {
			return nil, err
		}
	}
	synced, err := box.Checkout().SyncStatus()
	if err == nil && l.syncs && synced.State == worktree.Pending && runs() {
		brief, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		sandbox.SyncOrWarn(brief, box)
		synced, err = box.Checkout().SyncStatus()
	}
	if err != nil {
		return nil, err
	}
	note := readWorkNote(box)
	if (!frugal || runs()) && outdated(box, note) && hasWork(status()) {
		if note, err = LookAtWork(ctx, box, false); err != nil {
			return nil, err
		}
	}
	return withPosition(ctx, box, note.Work, synced, &l.branches)
}
