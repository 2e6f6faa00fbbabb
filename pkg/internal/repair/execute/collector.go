package execute

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Collector runs `collect --local` on nodes, in privileged pods.
type Collector struct {
	Config           *rest.Config
	Namespace, Image string
	// Args are added to those of `collect --local`.
	Args []string
	// Patience is how long a pod may take, its image pull included.
	Patience time.Duration
}

// CollectorRights is what a Collector needs.
func CollectorRights() []check.Right {
	return append(shortPodRights(),
		check.Right{Kind: state.Pods.Kind, Subresource: "log", Verbs: []string{"get"}},
		check.Right{Kind: state.Nodes.Kind, Verbs: []string{"list"}})
}

const maxLogBytes = 32 << 20

// Run returns what the pod printed, and removes it.
func (c *Collector) Run(ctx context.Context, node string) (output []byte, err error) {
	client, err := kube.NewWriter(c.Config)
	if err != nil {
		return nil, err
	}
	collector := newShortPod(client, c.Namespace, evidence.CollectorPrefix, node, c.Patience, corev1.Container{
		Name: "collect", Image: c.Image,
		Args:            append([]string{"collect", "--local", "--host-root=/proc/1/root", "--node-name=" + node}, c.Args...),
		SecurityContext: &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0)), ReadOnlyRootFilesystem: new(true)},
	})
	collector.spec.HostPID = true
	err = collector.run(ctx, func(pod *corev1.Pod) (err error) {
		output, err = outputOf(ctx, collector, pod)
		return err
	})
	return output, err
}

func outputOf(ctx context.Context, collector *shortPod, pod *corev1.Pod) (log []byte, err error) {
	request := kube.Request{Method: http.MethodGet, Path: kube.Path(state.Pods.Kind, pod.Namespace, pod.Name) + "/log"}
	err = collector.call(ctx, request, func(response *http.Response) error {
		log, err = io.ReadAll(io.LimitReader(response.Body, maxLogBytes))
		return err
	})
	if pod.Status.Phase == corev1.PodFailed {
		return nil, fmt.Errorf("the pod failed: %.300s", cmp.Or(pod.Status.Message, string(log), "check that --image is a kubectl safety image"))
	}
	if err != nil {
		return nil, fmt.Errorf("the pod's log cannot be read: %w", err)
	}
	return log, nil
}
