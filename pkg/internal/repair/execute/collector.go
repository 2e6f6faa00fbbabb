package execute

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// CollectorRights is what a Collector needs. Pods are created only as a dry run.
func CollectorRights() []check.Right {
	return []check.Right{
		{Kind: state.Jobs.Kind, Verbs: []string{"create", "delete"}},
		{Kind: state.Pods.Kind, Verbs: []string{"create", "list"}},
		{Kind: state.Pods.Kind, Subresource: "log", Verbs: []string{"get"}},
		{Kind: state.Nodes.Kind, Verbs: []string{"list"}},
	}
}

const (
	collectorLabel = "kubectl-safety.github.io/collect"
	// keptFor is how long Kubernetes keeps a finished Job that we were killed before removing.
	keptFor     = 15
	pollPause   = 300 * time.Millisecond
	maxLogBytes = 32 << 20
)

// collection is one pod on one node.
type collection struct {
	*Collector
	client     *kube.Client
	name, node string
}

// Run returns what the pod printed, and removes it. A Job owns the pod, so that
// Kubernetes removes it too if we are killed.
func (c *Collector) Run(ctx context.Context, node string) (output []byte, err error) {
	client, err := kube.NewWriter(c.Config)
	if err != nil {
		return nil, err
	}
	run := &collection{Collector: c, client: client, node: node, name: evidence.CollectorPrefix + strings.ToLower(rand.Text()[:8])}
	job := run.job()
	// Admission judges a Job's pod only later, and tells only its controller.
	pod := corev1.Pod{ObjectMeta: job.ObjectMeta, Spec: job.Spec.Template.Spec}
	if err := run.create(ctx, state.Pods.Kind, check.JSON(pod), url.Values{"dryRun": {metav1.DryRunAll}}); err != nil {
		return nil, fmt.Errorf("the pod is refused: %w", err)
	}
	if err = run.create(context.WithoutCancel(ctx), state.Jobs.Kind, check.JSON(job), nil); resultOf(err).MayHaveApplied() {
		defer func() { err = errors.Join(err, run.remove(ctx)) }()
	}
	if err != nil {
		return nil, fmt.Errorf("its Job is refused: %w", err)
	}
	return run.await(ctx)
}

func (c *collection) job() *batchv1.Job {
	meta := metav1.ObjectMeta{Name: c.name, Labels: map[string]string{collectorLabel: c.name}}
	pod := corev1.PodSpec{
		// On the host's network it needs no CNI plugin and no address, and no mesh injects it.
		NodeName: c.node, HostNetwork: true, HostPID: true, RestartPolicy: corev1.RestartPolicyNever,
		Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, AutomountServiceAccountToken: new(false),
		// It holds nothing, and must not stay Terminating on a node that does not answer.
		TerminationGracePeriodSeconds: new(int64(0)),
		Containers: []corev1.Container{{
			Name: "collect", Image: c.Image, ImagePullPolicy: corev1.PullIfNotPresent,
			Args:            append([]string{"collect", "--local", "--host-root=/proc/1/root", "--node-name=" + c.node}, c.Args...),
			SecurityContext: &corev1.SecurityContext{Privileged: new(true), RunAsUser: new(int64(0)), ReadOnlyRootFilesystem: new(true)},
		}},
	}
	return &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{
		BackoffLimit: new(int32(0)), ActiveDeadlineSeconds: new(int64(c.Patience.Seconds()) + 1), TTLSecondsAfterFinished: new(int32(keptFor)),
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels}, Spec: pod},
	}}
}

func (c *collection) call(ctx context.Context, request kube.Request, read func(*http.Response) error) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	request.ContentType = "application/json"
	return c.client.Do(ctx, request, read)
}

func (c *collection) create(ctx context.Context, kind *state.Kind, body []byte, query url.Values) error {
	return c.call(ctx, kube.Request{Method: http.MethodPost, Path: kube.Path(kind, c.Namespace, ""), Query: query, Body: bytes.NewReader(body)}, discard)
}

func (c *collection) pods(ctx context.Context) ([]corev1.Pod, error) {
	var list corev1.PodList
	query := url.Values{"labelSelector": {collectorLabel + "=" + c.name}}
	err := c.call(ctx, kube.Request{Method: http.MethodGet, Path: kube.Path(state.Pods.Kind, c.Namespace, ""), Query: query}, kube.Into(&list))
	return list.Items, err
}

func (c *collection) await(ctx context.Context) ([]byte, error) {
	why := "its Job has made no pod"
	for deadline := time.Now().Add(c.Patience); time.Now().Before(deadline); {
		pods, err := c.pods(ctx)
		if err != nil {
			why = err.Error()
		}
		for _, pod := range pods {
			if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
				return c.output(ctx, &pod)
			}
			why = "its kubelet has not run it"
			for _, status := range pod.Status.ContainerStatuses {
				if waiting := status.State.Waiting; waiting != nil && (strings.Contains(waiting.Reason, "Err") || strings.Contains(waiting.Reason, "Image")) {
					return nil, fmt.Errorf("the pod cannot start (%s): %s", waiting.Reason, waiting.Message)
				}
			}
		}
		if err := kube.Sleep(ctx, pollPause); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("the pod did not finish within %s: %s", c.Patience, why)
}

func (c *collection) output(ctx context.Context, pod *corev1.Pod) (log []byte, err error) {
	err = c.call(ctx, kube.Request{Method: http.MethodGet, Path: kube.Path(state.Pods.Kind, c.Namespace, pod.Name) + "/log"}, func(response *http.Response) error {
		log, err = io.ReadAll(io.LimitReader(response.Body, maxLogBytes))
		return err
	})
	if pod.Status.Phase == corev1.PodFailed {
		return nil, fmt.Errorf("the pod failed: %.300s", cmp.Or(pod.Status.Message, string(log), "is --image one of kubectl safety?"))
	}
	if err != nil {
		return nil, fmt.Errorf("the pod's log cannot be read: %w", err)
	}
	return log, nil
}

// remove runs also after Ctrl-C, and returns once the pod is gone.
func (c *collection) remove(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	options := check.JSON(metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	err := c.call(ctx, kube.Request{Method: http.MethodDelete, Path: kube.Path(state.Jobs.Kind, c.Namespace, c.name), Body: bytes.NewReader(options)}, discard)
	if kube.Missing(err, c.name) {
		err = nil
	}
	for err == nil {
		var pods []corev1.Pod
		if err = kube.Sleep(ctx, pollPause); err == nil {
			pods, err = c.pods(ctx)
		}
		if err == nil && len(pods) == 0 {
			return nil
		}
	}
	return fmt.Errorf("the pod of Job %s/%s may be left, until Kubernetes removes it: %w", c.Namespace, c.name, err)
}
