package kube

import (
	"cmp"
	"context"
	"errors"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"foundry/internal/backend"
	"foundry/internal/capture"
	"foundry/internal/guest"
)

// Pause has the guest stop a pod's processes by signal, since a cluster can't freeze one. A service has no guest, and
// none of the sandbox's files, and so runs on.
func (c *Cluster) Pause(ctx context.Context, id backend.ID) error {
	pod, err := c.api.pod(ctx, objectName(string(id)))
	if err != nil || pod == nil || pod.Annotations[annotationGuest] == "" {
		return err
	}
	// The mark comes first, so that the next command finds what a killed one has paused.
	paused := marks{Annotations: map[string]*string{annotationPaused: new("true")}}
	if err := c.api.mark(ctx, pod.Name, paused); err != nil {
		return err
	}
	if err := c.runner.runGuest(ctx, pod.Name, guest.PauseArgument); err != nil {
		return errors.Join(err, c.Unpause(ctx, id))
	}
	return nil
}

// Unpause implements backend.Pauser.
func (c *Cluster) Unpause(ctx context.Context, id backend.ID) error {
	status, err := c.Inspect(ctx, id)
	if err != nil || !status.Paused {
		return err
	}
	name := objectName(string(id))
	if err := c.runner.runGuest(ctx, name, guest.ResumeArgument); err != nil {
		return err
	}
	return c.api.mark(ctx, name, marks{Annotations: map[string]*string{annotationPaused: nil}})
}

// runGuest goes by the guest's word that it is done, since the library takes a dropped stream for a success.
func (r runner) runGuest(ctx context.Context, pod, role string) error {
	ctx, cancel := bounded(ctx, callTimeout)
	defer cancel()
	said, complaint := &capture.Head{Limit: 64}, &capture.Head{Limit: 4 << 10}
	program, err := r.api.exec(ctx, pod, mainContainer, []string{guestPath, guest.MainArgument, role}, complaint)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, program.cancel)()
	_, err = io.Copy(said, program)
	if <-program.ended; string(said.Bytes()) == role+"\n" {
		return nil
	}
	err = cmp.Or(context.Cause(ctx), err, program.err, errDropped)
	return troublef("%s the pod %s: %w%s", role, pod, err, capture.Quote(string(complaint.Bytes())))
}

// marks are labels and annotations to set, or to remove where they are nil.
type marks struct {
	Labels      map[string]*string `json:"labels,omitempty"`
	Annotations map[string]*string `json:"annotations,omitempty"`
}

func (a *apiClient) mark(ctx context.Context, pod string, with marks) error {
	patch := struct {
		Metadata marks `json:"metadata"`
	}{with}
	_, err := change[metav1.PartialObjectMetadata](ctx, a, request{verb: "patch", kind: pods, name: pod}, patch)
	return err
}
