package sandbox

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	"foundry/internal/registries"
	"foundry/network"
)

// askHostTools asks the host's package tools for their registries while the repository is fetched.
// The tools would outlive a command that failed meanwhile, so stop ends them.
func (p *Plan) askHostTools(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var found []registries.Registry
	var err error
	var asking sync.WaitGroup
	asking.Go(func() { found, err = registries.OnHost(ctx, p.box.manager.Home, os.Environ()) })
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
	s := &p.box.Settings
	if s.Gateway.Mode != network.Limited {
		return nil
	}
	var inImage []registries.Registry
	// An image can name any host as its registry, so one that the repository chose has no say.
	if p.request.Image != "" || p.request.Trust || !p.config.SetByRepository("image") && !p.unvouchedImage() {
		if inImage, err = registries.InImage(ctx, p.box.manager.Home, s.ImageID, p.box.runInImage); err != nil {
			return fmt.Errorf("ask the image for its package registries: %w", err)
		}
	}
	onHost, err := p.hostRegistries()
	if err != nil {
		return fmt.Errorf("ask the host for its package registries: %w", err)
	}
	access := registries.Combine(onHost, inImage)
	for _, text := range access.Allow {
		rule, err := network.ParseAllow(text)
		if err != nil {
			p.box.manager.Report.Warn("a package registry is left out: %v", err)
			continue
		}
		s.Gateway.Registries = append(s.Gateway.Registries, rule)
	}
	for _, entry := range access.Env {
		name, value, _ := strings.Cut(entry, "=")
		if _, chosen := s.Env[name]; !chosen {
			s.Env[name] = value
		}
	}
	return nil
}
