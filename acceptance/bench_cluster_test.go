//go:build acceptance

package acceptance

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"foundry/internal/backend"
	"foundry/internal/kube"
	"foundry/internal/plan"
	"foundry/internal/progress"
	"foundry/internal/record"
)

var scale = flag.Int("scale", 5000, "how many sandboxes BenchmarkClusterScale makes the objects of")

// BenchmarkClusterScale makes, lists and removes many sandboxes' objects. Their records are copies of a real one's.
func BenchmarkClusterScale(b *testing.B) {
	needsCluster(b)
	w := makeWorld(b)
	w.configure("root: read-only")
	model := w.create(w.repo("app"), "--name", "the-model")
	w.foundry("list")
	w.reportGateway(model.GatewayPID)
	s := newScaleFixture(w, model.Name)

	fmt.Println("| sandboxes | made in | calls for each | list | its pod calls | memory | kubectl get pods | ratio |")
	var calls, memory []float64
	// A list of up to 100 would ask each gateway.
	counts := []int{max(*scale/5, 101), *scale}
	for _, count := range counts {
		added, took := s.addRecords(count), 0.0
		made := s.callsDuring(func() {
			took = milliseconds(func() { s.each(added, s.makeObjects) })
		}) / float64(len(added))
		var peak float64
		listCalls := s.callsDuring(func() { peak = s.listOnce(count) })
		times := inTurn(3, w.timed("", w.bin, "list"), s.w.timed("", "kubectl", "-n", w.namespace(), "get", "pods"))
		ratio := times[0].median() / times[1].median()
		fmt.Printf("| %d | %.0f s | %.1f | %s ms | %.0f | %.0f MB | %s ms | %.2fx |\n",
			count, took/1000, made, times[0], listCalls, peak, times[1], ratio)
		if calls, memory = append(calls, made), append(memory, peak); listCalls != 1 || ratio > 2 {
			b.Errorf("at %d, list makes %v calls, and takes %.2f times as long as kubectl", count, listCalls, ratio)
		}
	}
	if calls[1] > 1.1*calls[0] || memory[1]/memory[0] > float64(counts[1])/float64(counts[0]) {
		b.Errorf("the calls for each, %v, or the memory, %v, grow faster than the sandboxes", calls, memory)
	}
	var took float64
	removed := s.callsDuring(func() { took = milliseconds(func() { s.each(s.boxes, s.removeObjects) }) })
	fmt.Printf("removed in %.0f s, with %.1f calls for each\n", took/1000, removed/float64(*scale))
	w.equal("what is left", s.w.kubectl("get", "pods,persistentvolumeclaims,networkpolicies", "--output=name"), "")
}

// reportGateway prints what the idle gateway of a real sandbox costs.
func (w *world) reportGateway(pid int) {
	const window = 10 * time.Second
	proc := fmt.Sprint("/proc/", pid)
	ticks := func() float64 {
		fields := strings.Fields(w.readFile(proc + "/stat"))
		return w.number(fields[13]) + w.number(fields[14])
	}
	before := ticks()
	time.Sleep(window)
	busy := (ticks() - before) / window.Seconds()
	own := w.megabytes(pid, "smaps_rollup", "Anonymous")
	toCluster := strings.Count(w.must("ss", "--tcp", "--processes", "dport", "6443"), fmt.Sprintf("pid=%d,", pid))
	fmt.Printf("an idle gateway has %.1f MB of its own, %.1f%% of a core and %d connections to the API server\n",
		own, busy, toCluster)
}

// scaleFixture has the home of a world, whose sandboxes are on a bareCluster.
type scaleFixture struct {
	*bareCluster
	host    *record.Host
	model   *record.Sandbox
	runtime plan.Runtime
	// files are the model's, by their paths.
	files map[string]string
	boxes []*record.Sandbox
}

// clusterDriver can only open a back end.
type clusterDriver struct {
	backend.Driver
	w *world
}

func (d clusterDriver) Open(_ context.Context, at backend.Endpoint, report progress.Reporter) (backend.Backend, error) {
	return kube.Open(at, d.w.home, report)
}

func newScaleFixture(w *world, name string) *scaleFixture {
	t, ctx := w.t, w.t.Context()
	s := &scaleFixture{bareCluster: w.startBareCluster(), files: map[string]string{}}
	s.host = &record.Host{Home: w.home, Driver: clusterDriver{w: w}, Getenv: os.Getenv}
	s.host.Programs.LocateGuest = func(context.Context, string, string, func()) (string, error) {
		return w.bin + "-relay-linux-" + runtime.GOARCH, nil
	}
	var err error
	s.model, err = s.host.Read(name)
	check(t, err)
	cfg, err := s.host.UserConfig()
	check(t, err)
	s.runtime, err = plan.PrepareRuntime(ctx, s.model, cfg)
	check(t, err)

	// The copies leave out what only a start reads.
	unread := regexp.MustCompile(`/(etc/(ca-bundle|bin/)|compose.yaml|gateway\.|ca[.-])`)
	moved := strings.NewReplacer(os.Getenv("KUBECONFIG"), s.kubeconfig,
		s.model.Docker.ID, s.w.kubectl("get", "namespace", w.namespace(), "--output=jsonpath={.metadata.uid}"))
	check(t, filepath.WalkDir(string(w.home), func(path string, entry fs.DirEntry, err error) error {
		isModels := strings.Contains(path+"/", "/"+name+"/") || strings.Contains(path, "/"+s.model.ID+"/")
		if err == nil && entry.Type().IsRegular() && isModels && !unread.MatchString(path) {
			s.files[path] = moved.Replace(w.readFile(path))
		}
		return err
	}))
	w.foundry("destroy", "--purge", name)
	t.Cleanup(func() {
		for _, folder := range []string{"sandboxes", "repos"} {
			check(t, os.RemoveAll(w.home.Path(folder)))
		}
	})
	return s
}

// addRecords copies the model until there are count sandboxes. This process holds the locks of their gateways.
func (s *scaleFixture) addRecords(count int) (added []*record.Sandbox) {
	t := s.w.t
	for n := len(s.boxes); n < count; n++ {
		name := fmt.Sprint("box-", n)
		renamed := strings.NewReplacer(s.model.Name, name, s.model.ID, record.NewID())
		for path, content := range s.files {
			s.w.write(renamed.Replace(path), renamed.Replace(content))
		}
		box, err := s.host.Read(name)
		check(t, err)
		lock, err := os.Open(s.w.write(box.Path("gateway.lock"), fmt.Sprint(os.Getpid())))
		check(t, err)
		t.Cleanup(func() { check(t, lock.Close()) })
		check(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
		added = append(added, box)
	}
	s.boxes = append(s.boxes, added...)
	return added
}

func (s *scaleFixture) each(
	boxes []*record.Sandbox, act func(context.Context, backend.Backend, *record.Sandbox) error,
) {
	const atOnce = 32
	group, ctx := errgroup.WithContext(s.w.t.Context())
	group.SetLimit(atOnce)
	engine, err := boxes[0].VerifiedEngine(s.w.t.Context())
	check(s.w.t, err)
	for _, box := range boxes {
		group.Go(func() error { return act(ctx, engine, box) })
	}
	check(s.w.t, group.Wait())
}

func (s *scaleFixture) makeObjects(ctx context.Context, engine backend.Backend, box *record.Sandbox) error {
	return engine.Apply(ctx, plan.Spec(box, s.runtime))
}

func (s *scaleFixture) removeObjects(ctx context.Context, engine backend.Backend, box *record.Sandbox) error {
	return backend.RemoveAll(ctx, engine, box.Owner(), backend.KindContainer, backend.KindNetwork, backend.KindVolume)
}

// listOnce checks the list, and returns its peak memory in MB.
func (s *scaleFixture) listOnce(count int) float64 {
	peak := s.w.path("peak")
	table := s.w.must("/usr/bin/time", "--format=%M", "--output", peak, s.w.bin, "list")
	whole := regexp.MustCompile(`(?m)^box-\d+ +running .* clean `)
	if found := len(whole.FindAllString(table, -1)); found != count {
		s.w.t.Fatalf("%d of %d are listed as running and clean:\n%.1000s", found, count, table)
	}
	return s.w.number(s.w.readFile(peak)) / 1000
}
