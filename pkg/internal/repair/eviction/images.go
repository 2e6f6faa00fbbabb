package eviction

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
)

// image is that of one container.
type image struct {
	Container, Name string
	PulledAtStart   bool
	// Resolved is the full name that the runtime has for it, and ID what it runs. Both are empty before it has started.
	Resolved, ID string
}

func imagesOf(pod *corev1.Pod) []image {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	var images []image
	for _, container := range allContainers(&pod.Spec) {
		one := image{Container: container.Name, Name: container.Image, PulledAtStart: container.ImagePullPolicy == corev1.PullAlways}
		if i := slices.IndexFunc(statuses, func(status corev1.ContainerStatus) bool { return status.Name == container.Name }); i >= 0 {
			one.Resolved, one.ID = statuses[i].Image, statuses[i].ImageID
		}
		images = append(images, one)
	}
	return images
}

func digestOf(name string) string { return name[strings.LastIndex(name, "@")+1:] }

func hasDigest(name string) bool { return strings.Contains(name, "@") }

// imagePair is one container of the application, in the old pod and in its replacement.
type imagePair struct{ old, next image }

// pairImages leaves out injected sidecars, which are meant to be renewed with each pod.
func (c *checker) pairImages(old, next details) []imagePair {
	var pairs []imagePair
	for _, one := range old.Images {
		i := slices.IndexFunc(next.Images, func(other image) bool { return other.Container == one.Container })
		if i >= 0 && one.ID != "" && c.controller.Template().Spec.Container(one.Container) != nil {
			pairs = append(pairs, imagePair{one, next.Images[i]})
		}
	}
	return pairs
}

// checkImages foresees a replacement that runs other code, although its template is the same.
func (c *checker) checkImages(replacement *details) {
	running, ok := c.detailsOf(c.Pod)
	if !ok || !hasStarted(c.v, c.Pod) || c.replacement.Changed {
		return
	}
	for _, pair := range c.pairImages(running, *replacement) {
		item, name := "image/"+pair.old.Container, pair.next.Name
		switch {
		case pair.old.Name != name:
			c.foresee(api.ComesBackChanged, item, "pod %s runs image %s, and its replacement would run %s", c.Pod.Key(), pair.old.Name, name)
		case hasDigest(name):
		case c.tagHasMoved(pair.old):
			c.foresee(api.ComesBackChanged, item, "on node %s, the tag %s now points to a different image than the one that pod %s runs", c.Pod.Spec.NodeName, name, c.Pod.Key())
		case pair.next.PulledAtStart && !c.startsFirst():
			c.foresee(api.ComesBackChanged, item, "the replacement of pod %s would pull %s again, and that tag may now point to a different image", c.Pod.Key(), name)
		}
	}
}

// tagHasMoved goes by the images that the pod's node lists.
func (c *checker) tagHasMoved(running image) bool {
	node, ok := read(c, nodeDetails, c.Pod.Spec.NodeName)
	if !ok || !hasDigest(running.ID) {
		return false
	}
	isRunning := func(name string) bool { return digestOf(name) == digestOf(running.ID) }
	return slices.ContainsFunc(node.Status.Images, func(listed corev1.ContainerImage) bool {
		names := listed.Names
		return slices.Contains(names, running.Resolved) && slices.ContainsFunc(names, hasDigest) && !slices.ContainsFunc(names, isRunning)
	})
}
