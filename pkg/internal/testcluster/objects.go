package testcluster

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func (c *Cluster) resource(apiVersion, kind, namespace string) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, kind))
	if custom, ok := customKinds[kind]; ok {
		resource.Resource = custom.resource
	}
	return c.Dynamic.Resource(resource).Namespace(namespace)
}

// Resource is the client for an object's kind and namespace.
func (c *Cluster) Resource(object fixture.Object) dynamic.ResourceInterface {
	return c.resource(object.Text("apiVersion"), object.Text("kind"), object.Namespace())
}

// TryCreate creates an object as `kubectl create` would, without its status.
func (c *Cluster) TryCreate(object fixture.Object) (fixture.Object, error) {
	object = object.With("metadata: {uid: null, resourceVersion: null, creationTimestamp: null}")
	created, err := c.Resource(object).Create(context.Background(), &unstructured.Unstructured{Object: object}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return created.Object, nil
}

// Create creates an object and, where no controller or kubelet would, writes its status.
func (c *Cluster) Create(object fixture.Object) fixture.Object {
	c.t.Helper()
	created, err := c.TryCreate(object)
	c.must(err)
	if object["status"] == nil || c.options.Controllers {
		return created
	}
	if err := c.SetStatus(created, object); !errors.IsNotFound(err) {
		c.must(err)
	}
	return c.Get(created)
}

// SetStatus merges the status of from into an object.
func (c *Cluster) SetStatus(object, from fixture.Object) error {
	patch := fixture.JSON(fixture.Object{"status": from["status"]}.With("metadata: {uid: %q}", object.UID()))
	_, err := c.Resource(object).Patch(context.Background(), object.Name(), types.MergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
	return err
}

// Patch merges YAML into an object.
func (c *Cluster) Patch(object fixture.Object, format string, args ...any) {
	c.t.Helper()
	c.must(c.TryPatch(object, fixture.JSON(fixture.Object{}.With(format, args...))))
}

// TryPatch sends a JSON merge patch.
func (c *Cluster) TryPatch(object fixture.Object, patch string) error {
	_, err := c.Resource(object).Patch(context.Background(), object.Name(), types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

// Get reads the current object of the same name, or returns nil.
func (c *Cluster) Get(object fixture.Object) fixture.Object {
	c.t.Helper()
	current, err := c.Resource(object).Get(context.Background(), object.Name(), metav1.GetOptions{})
	if err != nil {
		if !errors.IsNotFound(err) {
			c.t.Error(err)
		}
		return nil
	}
	return current.Object
}

// Find reads an object by "name" or "namespace/name", or returns nil.
func (c *Cluster) Find(apiVersion, kind, key string) fixture.Object {
	c.t.Helper()
	return c.Get(fixture.New(apiVersion, kind, key))
}

// List reads the objects of a kind that match field selectors.
func (c *Cluster) List(apiVersion, kind string, selectors ...string) []fixture.Object {
	c.t.Helper()
	list, err := c.resource(apiVersion, kind, "").List(context.Background(), metav1.ListOptions{FieldSelector: strings.Join(selectors, ",")})
	if err != nil {
		c.t.Error(err)
		return nil
	}
	objects := make([]fixture.Object, len(list.Items))
	for i, item := range list.Items {
		objects[i] = item.Object
	}
	return objects
}

// Delete asks for an object's deletion.
func (c *Cluster) Delete(object fixture.Object) {
	c.t.Helper()
	c.must(c.Resource(object).Delete(context.Background(), object.Name(), metav1.DeleteOptions{}))
}

// ForceDelete removes this incarnation of a pod without waiting for its kubelet.
func (c *Cluster) ForceDelete(pod fixture.Object) error {
	return c.Resource(pod).Delete(context.Background(), pod.Name(), metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(pod.UID()),
	})
}
