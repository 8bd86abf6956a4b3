package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/compose-spec/compose-go/v2/types"
	"golang.org/x/sync/errgroup"

	"foundry/compose"
	"foundry/internal/crashpoint"
	"foundry/internal/fault"
	"foundry/internal/project/services"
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
func (b *Sandbox) startServices(ctx context.Context, engine *compose.Engine, again bool) error {
	all := b.Settings.Needs.Services
	if len(all) == 0 {
		return nil
	}
	if err := errors.Join(b.createServices(ctx, engine), crashpoint.At("services.created")); err != nil {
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
				if err := b.await(ctx, engine, other, need.Condition); err != nil {
					return err
				}
			}
			fresh, err := b.startService(ctx, engine, service, again)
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
			return b.await(ctx, engine, service, types.ServiceConditionHealthy)
		})
	}
	return group.Wait()
}

func (b *Sandbox) createServices(ctx context.Context, engine *compose.Engine) error {
	facts, err := engine.Facts(ctx)
	if err != nil {
		return err
	}
	project := compose.NewProject(b.projectName(), b.Path(composeFile), b.Owner(), b.Subnet)
	b.addNeeds(project, facts)
	for i := range b.Settings.Needs.Services {
		service := &b.Settings.Needs.Services[i]
		if err := b.copyFiles(ctx, *service); err != nil {
			return err
		}
		found, err := engine.Progress(ctx, b.serviceContainer(service.Name))
		if err == nil && !found.Exists {
			err = b.createService(ctx, engine, project, service)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Sandbox) createService(ctx context.Context, engine *compose.Engine, project *types.Project, service *services.Service) error {
	cfg, err := b.manager.UserConfig()
	if err != nil {
		return err
	}
	described := project.Services[service.Name]
	if described.Image, err = b.obtainServiceImage(ctx, engine, cfg, service); err != nil {
		return err
	}
	project.Services[service.Name] = described
	// Docker would make a missing volume by itself, without the labels that cleanup goes by.
	if err := engine.CreateVolumes(ctx, project); err != nil {
		return err
	}
	if err := engine.CreateContainer(ctx, project, service.Name); err != nil {
		return fmt.Errorf("service %s: %w", service.Name, err)
	}
	return nil
}

func (b *Sandbox) startService(ctx context.Context, engine *compose.Engine, service services.Service, again bool) (started bool, err error) {
	name := b.serviceContainer(service.Name)
	found, err := engine.Progress(ctx, name)
	if found.Paused {
		return false, engine.Unpause(ctx, name)
	}
	if err != nil || found.Running || !again && found.Ended && found.ExitCode == 0 && b.isJob(service.Name) {
		return false, err
	}
	b.manager.Report.Step("Starting the service %s", service.Name)
	if err := engine.Start(ctx, name); err != nil {
		return false, fmt.Errorf("service %s: %w", service.Name, err)
	}
	return true, nil
}

// isJob reports whether a service is meant to end: another waits for that.
func (b *Sandbox) isJob(name string) bool {
	return slices.ContainsFunc(b.Settings.Needs.Services, func(s services.Service) bool {
		return slices.ContainsFunc(s.Needs, func(n services.Need) bool {
			return n.Service == name && n.Condition == types.ServiceConditionCompletedSuccessfully
		})
	})
}

// await waits until a service that was started meets a condition of compose's.
// One without a health check counts as healthy once it runs.
func (b *Sandbox) await(ctx context.Context, engine *compose.Engine, service services.Service, condition string) error {
	if condition == types.ServiceConditionStarted {
		return nil
	}
	deadline := time.Now().Add(servicePatience)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		found, err := engine.Progress(ctx, b.serviceContainer(service.Name))
		trouble := troubleOf(found)
		switch {
		case err != nil:
			return err
		case trouble != "":
			return b.serviceFailure(ctx, engine, service, trouble)
		case found.Ended, condition == types.ServiceConditionHealthy && found.Running && (found.Healthy || !found.Checked):
			return nil
		case time.Now().After(deadline):
			return b.serviceFailure(ctx, engine, service, fmt.Sprint("is not ready after ", servicePatience))
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

// troubleOf says what is wrong with a service, or "".
func troubleOf(found compose.Progress) string {
	switch {
	case !found.Exists:
		return "has lost its container"
	case found.ExitCode != 0 && (found.Ended || found.Restarts >= mostRestarts):
		return fmt.Sprint("ended with exit code ", found.ExitCode)
	case found.Paused:
		return "is paused"
	case found.Running && found.Unhealthy:
		return strings.TrimSuffix(fmt.Sprintf("fails its health check: %.300s", found.Verdict), ": ")
	}
	return ""
}

func (b *Sandbox) serviceFailure(ctx context.Context, engine *compose.Engine, service services.Service, trouble string) error {
	output, err := engine.LastOutput(ctx, b.serviceContainer(service.Name), service.TTY)
	if err != nil {
		output = err.Error()
	}
	return fault.New(CodeService, "the service %s %s%s", service.Name, trouble, quoteOutput(output)).
		Hint("a service has no way out of the sandbox's network, and the repository's files are read-only in it")
}

// stopServices ends the services side by side.
func (b *Sandbox) stopServices(ctx context.Context, engine *compose.Engine, grace time.Duration) error {
	var group errgroup.Group
	for _, service := range b.Settings.Needs.Services {
		group.Go(func() error { return engine.Stop(ctx, b.serviceContainer(service.Name), grace) })
	}
	return group.Wait()
}

// reportServices adds a problem for each service of a running sandbox that is down.
func (b *Sandbox) reportServices(ctx context.Context, info *Info) {
	for _, service := range b.Settings.Needs.Services {
		engine, err := b.Engine(ctx)
		var found compose.Progress
		if err == nil {
			found, err = engine.Progress(ctx, b.serviceContainer(service.Name))
		}
		if err != nil {
			info.report(info.Status, err)
		} else if trouble := troubleOf(found); trouble != "" {
			info.report(Degraded, fault.New(CodeService, "its service %s %s", service.Name, trouble).
				Hint("`foundry start %s` starts it again, and `docker logs %s` shows its output", b.Name, b.serviceContainer(service.Name)))
		}
	}
}
