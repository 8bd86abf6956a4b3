package compose

import (
	"context"
	"errors"

	"github.com/compose-spec/compose-go/v2/types"
	"github.com/docker/docker/api/types/container"
)

// WithContainer runs a service's container for as long as use takes. The service
// must end with its stdin: then a foundry that is killed leaves no container behind.
func (e *Engine) WithContainer(ctx context.Context, service types.ServiceConfig, use func(id string) error) (err error) {
	request, err := convert(service)
	if err != nil {
		return err
	}
	request.config.OpenStdin, request.config.StdinOnce, request.config.AttachStdin = true, true, true
	request.host.LogConfig, request.host.AutoRemove = container.LogConfig{Type: "none"}, true
	id, err := e.create(ctx, request, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.Remove(ctx, Resource{Kind: KindContainer, ID: id, Name: id})) }()
	conn, err := e.attach(ctx, id, container.AttachOptions{Stdin: true, Stdout: true})
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := e.Start(ctx, id); err != nil {
		return err
	}
	return use(id)
}
