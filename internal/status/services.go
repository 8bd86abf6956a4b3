package status

import (
	"context"

	"foundry/internal/backend"
	"foundry/internal/fault"
	"foundry/internal/record"
	"foundry/internal/sandbox"
)

// ServiceState is a service's condition in one word.
type ServiceState string

// The states. A service without a health check is never more than running.
const (
	ServiceRunning    ServiceState = "running"
	ServiceStarting   ServiceState = "starting" // its health check has yet to pass
	ServiceHealthy    ServiceState = "healthy"
	ServiceUnhealthy  ServiceState = "unhealthy"
	ServiceRestarting ServiceState = "restarting"
	ServicePaused     ServiceState = "paused"
	ServiceExited     ServiceState = "exited"
	ServiceStopped    ServiceState = "stopped" // with its sandbox, or it has never run
	ServiceMissing    ServiceState = "missing"
	ServiceUnknown    ServiceState = "unknown"
)

// Service is one of a sandbox's services. Its JSON is a contract.
type Service struct {
	Name      string       `json:"name"`
	Image     string       `json:"image"`
	Container string       `json:"container"`
	State     ServiceState `json:"state"`
	// ExitCode is set in the state exited.
	ExitCode *int `json:"exit_code"`
}

// readServices also adds a problem for each service of a running sandbox that is down.
func readServices(ctx context.Context, box *record.Sandbox, info *record.Info) []Service {
	all, sandboxStatus := []Service{}, info.Status
	for _, described := range box.Settings.Project.Services {
		id := box.ServiceContainer(described.Name)
		all = append(all, Service{
			Name: described.Name, Image: described.Image, Container: string(id), State: ServiceUnknown,
		})
		if sandboxStatus == record.Unknown {
			continue
		}
		engine, err := box.Engine(ctx)
		var found backend.Status
		if err == nil {
			found, err = engine.Inspect(ctx, id)
		}
		if err != nil {
			info.AddProblem(info.Status, err)
			continue
		}
		service := &all[len(all)-1]
		if service.State = stateOf(found, sandboxStatus == record.Stopped); service.State == ServiceExited {
			service.ExitCode = &found.ExitCode
		}
		if problem := sandbox.ServiceProblem(found); problem != "" && sandboxStatus == record.Running {
			const hint = "`foundry start %s` starts it again, and `foundry logs %[1]s %s` shows its output"
			info.AddProblem(record.Degraded, fault.New(sandbox.CodeService, "its service %s %s", service.Name, problem).
				Hint(hint, box.Name, service.Name))
		}
	}
	return all
}

func stateOf(found backend.Status, sandboxStopped bool) ServiceState {
	switch {
	case found.Paused:
		return ServicePaused
	case found.Running && found.Unhealthy:
		return ServiceUnhealthy
	case found.Running && found.Healthy:
		return ServiceHealthy
	case found.Running && found.Checked:
		return ServiceStarting
	case found.Running:
		return ServiceRunning
	case sandboxStopped:
		return ServiceStopped
	case !found.Exists:
		return ServiceMissing
	case found.Ended:
		return ServiceExited
	case found.Restarts > 0:
		return ServiceRestarting
	}
	return ServiceStopped
}
