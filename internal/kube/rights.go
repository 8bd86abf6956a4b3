package kube

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type right struct {
	verb string
	kind kind
}

// neededRights are all that foundry uses. A test holds the Role in docs/kubernetes.md to them.
func neededRights() (all []right) {
	add := func(k kind, verbs ...string) {
		for _, verb := range verbs {
			all = append(all, right{verb, k})
		}
	}
	add(namespaces, "get")
	add(pods, "create", "get", "list", "watch", "patch", "delete")
	add(podExec, "create", "get")
	add(podAttach, "create", "get")
	add(podLog, "get")
	add(claims, "create", "get", "list", "patch", "delete")
	add(events, "list")
	add(policies, "create", "get", "list", "delete")
	return all
}

// MissingRights implements backend.RightsChecker.
func (c *Cluster) MissingRights(ctx context.Context) ([]string, error) {
	needed := neededRights()
	missing := make([]string, len(needed))
	var group errgroup.Group
	for i, r := range needed {
		group.Go(func() error {
			resource, subresource, _ := strings.Cut(r.kind.resource, "/")
			asked := &authorizationv1.ResourceAttributes{
				Namespace: c.api.at.Cluster.Namespace, Verb: r.verb, Group: r.kind.group(),
				Resource: resource, Subresource: subresource,
			}
			if r.kind == namespaces {
				asked.Name = asked.Namespace
			}
			review := authorizationv1.SelfSubjectAccessReview{
				TypeMeta: metav1.TypeMeta{APIVersion: "authorization.k8s.io/v1", Kind: "SelfSubjectAccessReview"},
				Spec:     authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: asked},
			}
			create := request{verb: "create", kind: accessReviews}
			answer, err := change[authorizationv1.SelfSubjectAccessReview](ctx, c.api, create, review)
			if err == nil && !answer.Status.Allowed {
				missing[i] = r.verb + " " + r.kind.resource
			}
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(missing, func(name string) bool { return name == "" }), err
}
