package plan

import (
	"fmt"
	"maps"
	"slices"

	"foundry/credentials"
	"foundry/internal/config"
	"foundry/internal/fault"
	"foundry/internal/record"
)

// knownSecrets returns the real credentials that the sandbox must not get: its gateway's, and the host's others.
func (p *Plan) knownSecrets() credentials.Secrets {
	return credentials.Known(p.Secrets, p.Box.Host.Getenv)
}

// CheckNoSecret refuses variables that would carry a real credential into a sandbox.
func CheckNoSecret(variables config.Variables, known credentials.Secrets) error {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if credential, found := known.FoundIn(variables[name]); found {
			const leaks = "the variable %s would put the real value of %s into the sandbox"
			return fault.New(fault.Refused, leaks, name, credential).
				Hint("leave it out: the sandbox gets a placeholder, and the gateway adds the real value")
		}
	}
	return nil
}

// checkSecrets refuses settings that would carry a real credential into the sandbox or a service.
func checkSecrets(settings record.Settings, known credentials.Secrets) error {
	for _, s := range settings.Project.Services {
		if err := CheckNoSecret(s.Env, known); err != nil {
			return fmt.Errorf("service %s: %w", s.Name, err)
		}
		if credential, found := known.FoundIn(fmt.Sprint(s.Entrypoint, s.Command, s.Health, s.Copies, s.Build)); found {
			return fault.New(fault.Refused, "service %s would get the real value of %s", s.Name, credential).
				Hint("leave it out: a service has no way out to use it")
		}
	}
	return CheckNoSecret(settings.Env, known)
}
