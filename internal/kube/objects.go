package kube

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// kind is a resource of the API.
type kind struct {
	// root is the path of its group and version. resource may end in /SUBRESOURCE.
	root, resource string
	// global says that it lies in no namespace.
	global bool
}

var (
	namespaces    = kind{"/api/v1", "namespaces", true}
	pods          = kind{"/api/v1", "pods", false}
	podExec       = kind{"/api/v1", "pods/exec", false}
	podAttach     = kind{"/api/v1", "pods/attach", false}
	podLog        = kind{"/api/v1", "pods/log", false}
	claims        = kind{"/api/v1", "persistentvolumeclaims", false}
	events        = kind{"/api/v1", "events", false}
	policies      = kind{"/apis/networking.k8s.io/v1", "networkpolicies", false}
	accessReviews = kind{"/apis/authorization.k8s.io/v1", "selfsubjectaccessreviews", true}
)

func (k kind) path(namespace, name string) string {
	resource, subresource, _ := strings.Cut(k.resource, "/")
	if k.global || resource == "" {
		return path.Join(k.root, resource, name)
	}
	return path.Join(k.root, "namespaces", namespace, resource, name, subresource)
}

// group is "" for the core group.
func (k kind) group() string {
	if rest, named := strings.CutPrefix(k.root, "/apis/"); named {
		return path.Dir(rest)
	}
	return ""
}

func decodeTo[T any](to *T) func(io.Reader) error {
	return func(reply io.Reader) error { return json.NewDecoder(reply).Decode(to) }
}

// get returns nil for an object that doesn't exist.
func get[T any](ctx context.Context, a *apiClient, k kind, name string) (*T, error) {
	found := new(T)
	err := a.do(ctx, request{verb: "get", kind: k, name: name}, decodeTo(found))
	if err != nil {
		return nil, unlessGone(err)
	}
	return found, nil
}

// unlessGone believes only the API server's own word that an object is missing. A proxy's 404 names none.
func unlessGone(err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if ok && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) &&
		status.ErrStatus.Details != nil && status.ErrStatus.Details.Name != "" {
		return nil
	}
	return err
}

// change is finished even after Ctrl-C, so that a rollback finds the result.
func change[Reply, Body any](ctx context.Context, a *apiClient, r request, body Body) (reply *Reply, err error) {
	if r.body, err = json.Marshal(body); err != nil {
		return nil, err
	}
	reply = new(Reply)
	return reply, a.do(context.WithoutCancel(ctx), r, decodeTo(reply))
}

// ensure returns the object of wanted's name, which it makes if need be. It looks first, because
// a full quota refuses even an object that exists.
func ensure[T any, P interface {
	*T
	metav1.Object
}](ctx context.Context, a *apiClient, k kind, wanted P) (P, error) {
	found, err := get[T](ctx, a, k, wanted.GetName())
	if err == nil && found == nil {
		found, err = change[T](ctx, a, request{verb: "create", kind: k}, wanted)
		if exists := err; apierrors.IsAlreadyExists(err) {
			if found, err = get[T](ctx, a, k, wanted.GetName()); err == nil && found == nil {
				err = exists
			}
		}
	}
	if err != nil {
		return nil, err
	}
	has, want := ownerOf(P(found)), ownerOf(wanted)
	if has.ID != want.ID || want.ID == "" && has.Home != want.Home {
		return nil, refusef("the name %s is taken among the %s, by something else", wanted.GetName(), k.resource)
	}
	return found, nil
}

func (a *apiClient) delete(ctx context.Context, k kind, name string, options metav1.DeleteOptions) error {
	_, err := change[struct{}](ctx, a, request{verb: "delete", kind: k, name: name}, options)
	return unlessGone(err)
}

// list makes one call. It converts the items as they come, since thousands of pods are large.
func list[Item, T any](
	ctx context.Context, a *apiClient, k kind, query url.Values, convert func(*Item) T,
) ([]T, error) {
	var all []T
	err := a.do(ctx, request{verb: "list", kind: k, query: query}, func(reply io.Reader) error {
		all = nil
		decoder := json.NewDecoder(reply)
		for depth, isItems := 0, false; ; {
			token, err := decoder.Token()
			if err != nil {
				return err
			}
			switch token {
			case json.Delim('{'), json.Delim('['):
				depth++
			case json.Delim('}'), json.Delim(']'):
				if depth--; depth == 0 {
					return nil
				}
			}
			for isItems && token == json.Delim('[') && decoder.More() {
				item := new(Item)
				if err := decoder.Decode(item); err != nil {
					return err
				}
				all = append(all, convert(item))
			}
			isItems = depth == 1 && token == "items"
		}
	})
	return all, err
}

func whole[T any](item *T) *T { return item }

func labelled(selector string) url.Values { return url.Values{"labelSelector": {selector}} }
