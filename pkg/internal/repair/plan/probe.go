package plan

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// ProbeRight is what PlanProbe needs.
func ProbeRight() check.Right {
	return check.Right{Kind: state.Pods.Kind, Subresource: "ephemeralcontainers", Verbs: []string{"patch"}}
}

// PlanProbe plans the ephemeral container that runs a probe, and returns its name.
func (s *Session) PlanProbe(ctx context.Context, pod *state.Pod, probe *check.Probe, image string) (*Plan, string, error) {
	const nobody = 65534
	container := corev1.EphemeralContainerCommon{
		Name: "safety-probe-" + strings.ToLower(rand.Text()[:5]), Image: image, Command: probe.Command, ImagePullPolicy: corev1.PullIfNotPresent,
		// This passes the restricted Pod Security Standard, and is not a proxy's uid.
		SecurityContext: &corev1.SecurityContext{
			RunAsUser: new(int64(nobody)), RunAsGroup: new(int64(nobody)), RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
			Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
	step := check.Step{
		Action: check.Patch, Target: state.Pods.Ref(pod), Item: "ephemeral container " + container.Name,
		Why:     "The container runs " + image + " and opens an outbound connection, to see where the connection goes.",
		Risk:    "The container exits within seconds, but CANNOT BE REMOVED from the pod's spec.",
		Prepare: func(v *state.View) (*check.Write, error) { return addContainer(v, pod, container) },
		Done: func(v *state.View) error {
			_, err := ProbeExit(v, pod, container.Name)
			return err
		},
	}
	const rule = "probe"
	plan, err := s.PlanOne(ctx, check.Finding{
		ID: check.FindingID(rule, pod.Key()), Rule: rule, Subject: pod.Key(), Objects: []state.Ref{step.Target}, Nodes: []string{pod.Spec.NodeName},
		Severity: check.Info, Confidence: check.Suspected, Origin: check.FromCluster, Summary: "A test of the pod's iptables redirect was requested.",
		Details: map[string]string{}, Evidence: []string{}, Advice: []check.Advice{},
		Plan: func(*check.Pass) *check.Repair {
			return &check.Repair{Title: "Test the redirect of pod " + pod.Key(), Steps: []check.Step{step}}
		},
	})
	return plan, container.Name, err
}

func addContainer(v *state.View, planned *state.Pod, container corev1.EphemeralContainerCommon) (*check.Write, error) {
	pod, presence := state.Pods.Get(v, planned.Namespace, planned.Name)
	switch {
	case presence == state.Unknown:
		return nil, check.ErrUnknown
	case presence == state.Absent, pod.UID != planned.UID, pod.Terminating():
		return nil, errors.New("the pod is gone or Terminating")
	case slices.Contains(pod.Spec.Ephemeral, state.EphemeralContainer{Name: container.Name}):
		return nil, nil
	}
	add := check.PatchOp{Op: "add", Path: "/spec/ephemeralContainers/-", Value: check.JSON(container)}
	if len(pod.Spec.Ephemeral) == 0 {
		add = check.PatchOp{Op: "add", Path: "/spec/ephemeralContainers", Value: check.JSON([]corev1.EphemeralContainerCommon{container})}
	}
	return &check.Write{Version: pod.ResourceVersion, Subresource: "ephemeralcontainers", Patch: []check.PatchOp{add}}, nil
}

// ProbeExit returns the exit code of a probe's container, or why there is none.
func ProbeExit(v *state.View, planned *state.Pod, container string) (int32, error) {
	pod, presence := state.Pods.Get(v, planned.Namespace, planned.Name)
	if presence == state.Unknown {
		return 0, check.ErrUnknown
	}
	if presence == state.Absent || pod.UID != planned.UID {
		return 0, check.Fatal("the pod was deleted")
	}
	for _, status := range pod.Status.Ephemeral() {
		switch waiting := status.State.Waiting; {
		case status.Name != container:
		case status.State.Terminated != nil:
			return status.State.Terminated.ExitCode, nil
		case waiting != nil && (strings.Contains(waiting.Reason, "Err") || strings.Contains(waiting.Reason, "Image")):
			return 0, check.Fatal("the container cannot start (%s); choose another --image", waiting.Reason)
		}
	}
	return 0, fmt.Errorf("container %s has not finished", container)
}
