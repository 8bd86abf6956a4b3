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
)

// CodeService is the code of a service that doesn't come up.
const CodeService fault.Code = "service_failed"

const (
	servicePatience = 10 * time.Minute
	mostRestarts    = 5
	// serviceProbation is how long a service with no health check has to last. One that lacks a setting ends at once.
	serviceProbation = time.Second
)

// startServices makes the containers that are missing, starts each once those
// that it depends on are ready, and waits for all. Unless again is set, a
// service that has done its job is left alone.
func startServices(ctx context.Context, box *record.Sandbox, engine backend.Backend, again bool) error {
	all := box.Settings.Project.Services
	if len(all) == 0 {
		return nil
	}
	if err := errors.Join(createServices(ctx, box, engine), crashpoint.At("services.created")); err != nil {
		return err
	}
	started := map[string]chan struct{}{}
	for _, service := range all {
		started[service.Name] = make(chan struct{})
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, service := range all {
		group.Go(func() error {
			for _, need := range service.Needs {
				select {
				case <-started[need.Service]:
				case <-ctx.Done():
					return context.Cause(ctx)
				}
				other := all[slices.IndexFunc(all, func(s services.Service) bool { return s.Name == need.Service })]
				if err := await(ctx, box, engine, other, need.Condition); err != nil {
					return err
				}
			}
			fresh, err := startService(ctx, box, engine, service, again)
			if err != nil {
				return err
			}
			close(started[service.Name])
			if fresh && service.Health == nil {
				select {
				case <-time.After(serviceProbation):
				case <-ctx.Done():
					return context.Cause(ctx)
				}
			}
			return await(ctx, box, engine, service, backend.NeedHealthy)
		})
	}
	return group.Wait()
}

func createServices(ctx context.Context, box *record.Sandbox, engine backend.Backend) error {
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
		} else if found.Exists {
			continue
		}
		cfg, err := box.Host.UserConfig()
		if err != nil {
			return err
		}
		if described.Image, err = plan.ObtainServiceImage(ctx, box, cfg, service); err != nil {
			return err
		}
		spec.Services = []backend.Service{described}
		if err := engine.Apply(ctx, spec); err != nil {
			return fmt.Errorf("service %s: %w", service.Name, err)
		}
	}
	return nil
}

func startService(ctx context.Context, box *record.Sandbox, engine backend.Backend, service services.Service, again bool) (started bool, err error) {
	name := box.ServiceContainer(service.Name)
	found, err := engine.Inspect(ctx, name)
	if found.Paused {
		return false, unpause(ctx, engine, name)
	}
	if err != nil || found.Running || !again && found.Ended && found.ExitCode == 0 && isJob(box, service.Name) {
		return false, err
	}
	box.Host.Report.Step("Starting the service %s", service.Name)
	if err := engine.Start(ctx, name); err != nil {
		return false, fmt.Errorf("service %s: %w", service.Name, err)
	}
	return true, nil
}

// isJob reports whether a service is meant to end: another waits for that.
func isJob(box *record.Sandbox, name string) bool {
	return slices.ContainsFunc(box.Settings.Project.Services, func(s services.Service) bool {
		return slices.ContainsFunc(s.Needs, func(n services.Need) bool {
			return n.Service == name && n.Condition == backend.NeedCompleted
		})
	})
}

// await waits until a service that was started meets a condition of compose's.
// One without a health check counts as healthy once it runs.
func await(ctx context.Context, box *record.Sandbox, engine backend.Backend, service services.Service, condition string) error {
	if condition == backend.NeedStarted {
		return nil
	}
	deadline := time.Now().Add(servicePatience)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		found, err := engine.Inspect(ctx, box.ServiceContainer(service.Name))
		trouble := TroubleOf(found)
		switch {
		case err != nil:
			return err
		case trouble != "":
			return serviceFailure(ctx, box, engine, service, trouble)
		case found.Ended, condition == backend.NeedHealthy && found.Running && (found.Healthy || !found.Checked):
			return nil
		case time.Now().After(deadline):
			return serviceFailure(ctx, box, engine, service, fmt.Sprint("is not ready after ", servicePatience))
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

// TroubleOf says what is wrong with a service, or "".
func TroubleOf(found backend.Status) string {
	switch {
	case !found.Exists:
		return "has lost its container"
	case found.ExitCode != 0 && (found.Ended || found.Restarts >= mostRestarts):
		return fmt.Sprint("ended with exit code ", found.ExitCode)
	case found.Paused:
		return "is paused"
	case found.Running && found.Unhealthy:
		return strings.TrimSuffix(fmt.Sprintf("fails its health check: %.300s", found.CheckOutput), ": ")
	}
	return ""
}

func serviceFailure(ctx context.Context, box *record.Sandbox, engine backend.Backend, service services.Service, trouble string) error {
	output, err := engine.Logs(ctx, box.ServiceContainer(service.Name))
	if err != nil {
		output = err.Error()
	}
	return fault.New(CodeService, "the service %s %s%s", service.Name, trouble, capture.Quote(output)).
		Hint("a service has no way out of the sandbox's network, and the repository's files are read-only in it")
}

// stopServices ends the services side by side.
func stopServices(ctx context.Context, box *record.Sandbox, engine backend.Backend, grace time.Duration) error {
	var group errgroup.Group
	for _, service := range box.Settings.Project.Services {
		group.Go(func() error { return engine.Stop(ctx, box.ServiceContainer(service.Name), grace) })
	}
	return group.Wait()
}
