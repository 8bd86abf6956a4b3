package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/plan"
	"foundry/internal/project/services"
	"foundry/internal/record"
	"foundry/internal/timing"
)

// CodeService is the code of a service that doesn't come up.
const CodeService fault.Code = "service_failed"

const (
	serviceTimeout = 10 * time.Minute
	mostRestarts   = 5
	// serviceUptime is how long a service with no health check has to last. One that lacks a setting ends at once.
	serviceUptime = time.Second
)

// serviceSet is a sandbox's services.
type serviceSet struct {
	box    *record.Sandbox
	engine backend.Backend
}

// start makes the containers that are missing, starts each once those that it depends
// on are ready, and waits for all. Unless rerun is set, one that has run to completion is left alone.
func (s serviceSet) start(ctx context.Context, rerun bool) error {
	all := s.box.Settings.Project.Services
	if len(all) == 0 {
		return nil
	}
	if err := errors.Join(s.create(ctx, rerun), crashpoint.At("services.created")); err != nil {
		return err
	}
	started := map[string]chan struct{}{}
	for _, service := range all {
		started[service.Name] = make(chan struct{})
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, service := range all {
		group.Go(func() error {
			for _, need := range service.DependsOn {
				select {
				case <-started[need.Service]:
				case <-ctx.Done():
					return context.Cause(ctx)
				}
				if err := s.await(ctx, need.Service, need.Condition); err != nil {
					return err
				}
			}
			fresh, err := s.startOne(ctx, service.Name, rerun)
			if err != nil {
				return err
			}
			close(started[service.Name])
			if fresh && service.Health == nil {
				if err := timing.Sleep(ctx, serviceUptime); err != nil {
					return err
				}
			}
			return s.await(ctx, service.Name, backend.NeedHealthy)
		})
	}
	return group.Wait()
}

func (s serviceSet) create(ctx context.Context, rerun bool) error {
	box, engine := s.box, s.engine
	facts, err := engine.Facts(ctx)
	if err != nil {
		return err
	}
	spec := plan.ServicesSpec(box, facts)
	for i, described := range spec.Services {
		service := &box.Settings.Project.Services[i]
		if err := copyFiles(ctx, box, *service); err != nil {
			return err
		}
		if found, err := engine.Inspect(ctx, box.ServiceContainer(service.Name)); err != nil {
			return err
		} else if box.Docker.OnCluster() && found.Ended && !s.isDone(service.Name, found, rerun) {
			box.Host.Report.Step("Making a new pod for the service %s", service.Name)
		} else if found.Exists && (!box.InVolumes() || found.Running || found.Ended || found.Restarts > 0) {
			continue // One that has never run may lack copies, if the command that made it was killed.
		}
		cfg, err := box.Host.UserConfig()
		if err != nil {
			return err
		}
		if described.Image, err = plan.ObtainServiceImage(ctx, box, cfg, service); err != nil {
			return err
		}
		described.Accept = plan.Accepted(box)
		spec.Services = []backend.Service{plan.WithServiceCopies(ctx, box, described)}
		if err := engine.Apply(ctx, spec); err != nil {
			return fmt.Errorf("service %s: %w", service.Name, err)
		}
	}
	return nil
}

func (s serviceSet) startOne(ctx context.Context, name string, rerun bool) (started bool, err error) {
	id := s.box.ServiceContainer(name)
	found, err := s.engine.Inspect(ctx, id)
	if found.Paused {
		return false, unpause(ctx, s.engine, id)
	}
	if err != nil || found.Running || s.isDone(name, found, rerun) {
		return false, err
	}
	s.box.Host.Report.Step("Starting the service %s", name)
	if err := s.engine.Start(ctx, id); err != nil {
		return false, fmt.Errorf("service %s: %w", name, err)
	}
	return true, nil
}

// isDone reports whether a service has run to completion, and is to be left so.
func (s serviceSet) isDone(name string, found backend.Status, rerun bool) bool {
	return !rerun && found.Ended && found.ExitCode == 0 && s.runsOnce(name)
}

// runsOnce reports whether a service is meant to end: another waits for that.
func (s serviceSet) runsOnce(name string) bool {
	waits := func(need services.Dependency) bool {
		return need.Service == name && need.Condition == backend.NeedCompleted
	}
	return slices.ContainsFunc(s.box.Settings.Project.Services, func(other services.Service) bool {
		return slices.ContainsFunc(other.DependsOn, waits)
	})
}

// await waits until a service that was started meets the condition of a backend.Need.
// One without a health check counts as healthy once it runs.
func (s serviceSet) await(ctx context.Context, name, condition string) error {
	if condition == backend.NeedStarted {
		return nil
	}
	deadline := time.Now().Add(serviceTimeout)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		found, err := s.engine.Inspect(ctx, s.box.ServiceContainer(name))
		switch problem := ServiceProblem(found); {
		case err != nil:
			return err
		case problem != "":
			return s.failure(ctx, name, problem)
		case found.Ended, condition == backend.NeedHealthy && found.Running && (found.Healthy || !found.Checked):
			return nil
		case time.Now().After(deadline):
			return s.failure(ctx, name, fmt.Sprint("is not ready after ", serviceTimeout))
		}
		if watcher, watches := s.engine.(backend.Watcher); watches {
			err = watcher.AwaitChange(ctx, s.box.ServiceContainer(name), found)
		} else {
			err = timing.Sleep(ctx, pause)
		}
		if err != nil {
			return err
		}
	}
}

// ServiceProblem says what is wrong with a service, or "".
func ServiceProblem(found backend.Status) string {
	switch {
	case !found.Exists:
		return "has lost its container"
	case found.Lost != "":
		return found.Lost
	case found.ExitCode != 0 && (found.Ended || found.Restarts >= mostRestarts):
		return fmt.Sprint("ended with exit code ", found.ExitCode)
	case found.Paused:
		return "is paused"
	case found.Running && found.Unhealthy:
		return strings.TrimSuffix(fmt.Sprintf("fails its health check: %.300s", found.CheckOutput), ": ")
	}
	return ""
}

func (s serviceSet) failure(ctx context.Context, name, problem string) error {
	output, err := s.engine.Logs(ctx, s.box.ServiceContainer(name))
	if err != nil {
		output = err.Error()
	}
	return fault.New(CodeService, "the service %s %s%s", name, problem, capture.Quote(output)).
		Hint("a service has no way out of the sandbox's network, and the repository's files are read-only in it")
}

// stop ends the services side by side.
func (s serviceSet) stop(ctx context.Context, grace time.Duration) error {
	var group errgroup.Group
	for _, service := range s.box.Settings.Project.Services {
		group.Go(func() error { return s.engine.Stop(ctx, s.box.ServiceContainer(service.Name), grace) })
	}
	return group.Wait()
}
