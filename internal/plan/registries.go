package plan

import (
	"context"
	"fmt"
	"os"
	"sync"

	"foundry/internal/image/registries"
	"foundry/network"
)

// askHostTools asks the host's package tools for their registries while the repository is fetched.
// The tools would outlive a command that failed meanwhile, so stop ends them.
func (p *Plan) askHostTools(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var found []registries.Registry
	var err error
	var asking sync.WaitGroup
	asking.Go(func() { found, err = registries.OnHost(ctx, p.Box.Host.Home, os.Environ()) })
	p.hostRegistries = func() ([]registries.Registry, error) {
		asking.Wait()
		return found, err
	}
	return func() {
		cancel()
		asking.Wait()
	}
}

// addRegistries lets the sandbox reach the registries that its tools and the host's use.
func (p *Plan) addRegistries(ctx context.Context) (err error) {
	s := &p.Box.Settings
	if s.Gateway.Mode != network.Limited {
		return nil
	}
	var inImage []registries.Registry
	// An image can name any host as its registry, so one that the repository chose has no say.
	if p.Request.Trust || !p.project.RepositoryNamedImage() {
		if inImage, err = registries.InImage(ctx, p.Box.Host.Home, s.ImageID, func(ctx context.Context, script string) ([]byte, error) { return runInImage(ctx, p.Box, script) }); err != nil {
			return fmt.Errorf("ask the image for its package registries: %w", err)
		}
	}
	onHost, err := p.hostRegistries()
	if err != nil {
		return fmt.Errorf("ask the host for its package registries: %w", err)
	}
	access := registries.Combine(onHost, inImage)
	s.Gateway.Registries, s.Gateway.NPMRegistry = access.Rules(p.Box.Host.Report), access.NPM
	getenv := p.Box.Host.Getenv
	// registryFiles has what this takes out.
	if _, err = access.MoveToFiles(getenv); err != nil {
		return err
	}
	read := func(name string) ([]byte, error) { return p.tree.ReadFile(ctx, name) }
	access.YieldToProject(getenv, []string{".", s.Workdir}, read)
	for name, value := range access.Env {
		if _, chosen := s.Env[name]; !chosen {
			s.Env[name] = value
		}
	}
	return nil
}

// registryFiles returns the files of the home that point the sandbox's tools at the host's registries.
func (p *Plan) registryFiles() (map[string][]byte, error) {
	if p.Box.Settings.Gateway.Mode != network.Limited {
		return nil, nil
	}
	onHost, err := p.hostRegistries()
	if err != nil {
		return nil, err
	}
	access := registries.Combine(onHost, nil)
	return access.MoveToFiles(p.Box.Host.Getenv)
}
