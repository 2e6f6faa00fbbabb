package execute

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	shortPodLabel = "kubectl-safety.github.io/collect"
	// keptFor is how long Kubernetes keeps a finished Job that we were killed before removing.
	keptFor   = 15
	pollPause = 300 * time.Millisecond
)

// shortPodRights is what a shortPod needs. Pods are created only as a dry run.
func shortPodRights() []check.Right {
	return []check.Right{
		{Kind: state.Jobs.Kind, Verbs: []string{"create", "delete"}},
		{Kind: state.Pods.Kind, Verbs: []string{"create", "list"}},
	}
}

// shortPod runs one container once on one node. A Job owns the pod, so that Kubernetes removes it if we are killed.
type shortPod struct {
	client          *kube.Client
	namespace, name string
	spec            corev1.PodSpec
	// patience is how long it may take, its image pull included.
	patience time.Duration
}

func newShortPod(client *kube.Client, namespace, prefix, node string, patience time.Duration, container corev1.Container) *shortPod {
	container.ImagePullPolicy = corev1.PullIfNotPresent
	return &shortPod{client: client, namespace: namespace, name: prefix + strings.ToLower(rand.Text()[:8]), patience: patience, spec: corev1.PodSpec{
		// On the host's network it needs no CNI plugin and no address, and no mesh injects it.
		NodeName: node, HostNetwork: true, RestartPolicy: corev1.RestartPolicyNever,
		Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, AutomountServiceAccountToken: new(false),
		// It holds nothing, and must not stay Terminating on a node that does not answer.
		TerminationGracePeriodSeconds: new(int64(0)),
		Containers:                    []corev1.Container{container},
	}}
}

func (p *shortPod) job() state.Ref { return state.Jobs.Named(p.namespace, p.name) }

// run hands the pod to read once it has ended, and then removes it.
func (p *shortPod) run(ctx context.Context, read func(*corev1.Pod) error) (err error) {
	meta := metav1.ObjectMeta{Name: p.name, Labels: map[string]string{shortPodLabel: p.name}}
	// Admission judges a Job's pod only later, and tells only its controller.
	if err := p.create(ctx, state.Pods.Kind, check.JSON(corev1.Pod{ObjectMeta: meta, Spec: p.spec}), url.Values{"dryRun": {metav1.DryRunAll}}); err != nil {
		return fmt.Errorf("the API server refused the pod: %w", err)
	}
	job := batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{
		BackoffLimit: new(int32(0)), ActiveDeadlineSeconds: new(int64(p.patience.Seconds()) + 1), TTLSecondsAfterFinished: new(int32(keptFor)),
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels}, Spec: p.spec},
	}}
	if err = p.create(context.WithoutCancel(ctx), state.Jobs.Kind, check.JSON(job), nil); resultOf(err).MayHaveApplied() {
		defer func() { err = errors.Join(err, p.remove(ctx)) }()
	}
	if err != nil {
		return fmt.Errorf("the API server refused the pod's Job: %w", err)
	}
	ended, err := p.await(ctx)
	if err != nil {
		return err
	}
	return read(ended)
}

func (p *shortPod) call(ctx context.Context, request kube.Request, read func(*http.Response) error) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	request.ContentType = "application/json"
	return p.client.Do(ctx, request, read)
}

func (p *shortPod) create(ctx context.Context, kind *state.Kind, body []byte, query url.Values) error {
	return p.call(ctx, kube.Request{Method: http.MethodPost, Path: kube.Path(kind, p.namespace, ""), Query: query, Body: bytes.NewReader(body)}, discard)
}

func (p *shortPod) pods(ctx context.Context) ([]corev1.Pod, error) {
	var list corev1.PodList
	query := url.Values{"labelSelector": {shortPodLabel + "=" + p.name}}
	err := p.call(ctx, kube.Request{Method: http.MethodGet, Path: kube.Path(state.Pods.Kind, p.namespace, ""), Query: query}, kube.Into(&list))
	return list.Items, err
}

func (p *shortPod) await(ctx context.Context) (*corev1.Pod, error) {
	why := "the Job has created no pod"
	for deadline := time.Now().Add(p.patience); time.Now().Before(deadline); {
		pods, err := p.pods(ctx)
		if err != nil {
			why = err.Error()
		}
		for _, pod := range pods {
			if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
				return &pod, nil
			}
			why = "the kubelet has not run the pod"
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
	return nil, fmt.Errorf("the pod did not finish within %s: %s", p.patience, why)
}

// remove runs also after Ctrl-C, and returns once the pod is gone.
func (p *shortPod) remove(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	options := check.JSON(metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	err := p.call(ctx, kube.Request{Method: http.MethodDelete, Path: kube.Path(state.Jobs.Kind, p.namespace, p.name), Body: bytes.NewReader(options)}, discard)
	if kube.Missing(err, p.name) {
		err = nil
	}
	for err == nil {
		var pods []corev1.Pod
		if err = kube.Sleep(ctx, pollPause); err == nil {
			pods, err = p.pods(ctx)
		}
		if err == nil && len(pods) == 0 {
			return nil
		}
	}
	return fmt.Errorf("the pod of Job %s/%s may remain until Kubernetes deletes it: %w", p.namespace, p.name, err)
}
