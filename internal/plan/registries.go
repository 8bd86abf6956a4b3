package plan

import (
	"context"
	"fmt"
	"os"
	"sync"

	"foundry/internal/image/registries"
	"foundry/network"
	"foundry/state"
)

// askHostTools asks the host's package tools for their registries while the repository is fetched.
// The tools would outlive a command that failed meanwhile, so stop ends them.
func askHostTools(ctx context.Context, home state.Home) (answer func() ([]registries.Registry, error), stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var found []registries.Registry
	var err error
	var asking sync.WaitGroup
	asking.Go(func() { found, err = registries.OnHost(ctx, home, os.Environ()) })
	answer = func() ([]registries.Registry, error) {
		asking.Wait()
		return found, err
	}
	return answer, func() {
		cancel()
		asking.Wait()
	}
}

// addRegistries lets the sandbox reach the registries that its tools and the host's use.
func (p *Plan) addRegistries(ctx context.Context, hostRegistries func() ([]registries.Registry, error)) (err error) {
	host, s := p.Box.Host, &p.Box.Settings
	if s.Gateway.Mode != network.Limited {
		return nil
	}
	var inImage []registries.Registry
	// An image can name any host as its registry, so one that the repository chose has no say.
	if p.Request.Trust || !p.project.RepositoryNamedImage() {
		run := func(ctx context.Context, script string) ([]byte, error) { return runInImage(ctx, p.Box, script) }
		if inImage, err = registries.InImage(ctx, host.Home, s.ImageID, run); err != nil {
			return fmt.Errorf("ask the image for its package registries: %w", err)
		}
	}
	onHost, err := hostRegistries()
	if err != nil {
		return fmt.Errorf("ask the host for its package registries: %w", err)
	}
	access, ofHost := registries.Combine(onHost, inImage), registries.Combine(onHost, nil)
	s.Gateway.Registries, s.Gateway.NPMRegistry = access.Rules(host.Report), access.NPM
	// The home gets the host's settings even where the image has the same.
	if p.registryFiles, err = ofHost.MoveToFiles(host.Getenv); err != nil {
		return err
	}
	if _, err = access.MoveToFiles(host.Getenv); err != nil {
		return err
	}
	read := func(name string) ([]byte, error) { return p.base.tree.ReadFile(ctx, name) }
	access.YieldToProject(host.Getenv, []string{".", s.Workdir}, read)
	for name, value := range access.Env {
		if _, chosen := s.Env[name]; !chosen {
			s.Env[name] = value
		}
	}
	return nil
}
