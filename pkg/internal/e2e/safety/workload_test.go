//go:build nodes

package safety

import (
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// pod is the workload's template.
func (t *trial) pod(version string) fx.Object {
	w := testcluster.Writer{Volume: t.volumeSource(), Version: version, Gated: t.unreadyMember}
	if t.lingers {
		w.Linger = 6 * time.Second
	}
	pod := w.Pod(t.key(member), "").Label("app", member)
	pod = pod.With("spec: {automountServiceAccountToken: false, nodeSelector: {%s: allowed}}", t.namespace())
	if w.Volume != "" {
		pod = withContainer(pod, "volumeMounts: [{name: data, mountPath: %s, readOnly: %t}]", t.volume.folder(), t.volume == readOnlyHostPath)
	}
	return t.dependOnWorld(pod)
}

func containerOf(pod fx.Object) fx.Object {
	containers, _ := pod.Field("spec", "containers").([]any)
	container, _ := containers[0].(map[string]any)
	return container
}

// withContainer merges YAML into a pod's one container.
func withContainer(pod fx.Object, format string, args ...any) fx.Object {
	return pod.With("spec: {containers: [%s]}", fx.JSON(containerOf(pod).With(format, args...)))
}

// firstMembers is how many the workload starts with. The victim is the last of them.
func (s scenario) firstMembers() int {
	if s.fault == misplaced && !s.allMisplaced {
		return 1
	}
	return s.replicas
}

func (t *trial) startWorkload() {
	pod := t.pod("1")
	workload := fx.Workload(string(t.kind), t.key(member), t.firstMembers(), pod)
	switch t.kind {
	case barePod:
		workload = pod
	case job:
		workload = t.asJob(workload)
	case statefulSet:
		if t.volume.claimed() {
			workload = workload.With("spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: %s}], template: {spec: {volumes: null}}}", t.claimTemplate())
		}
	}
	if t.parallel {
		workload = workload.With("spec: {podManagementPolicy: Parallel}")
	}
	if t.update == onDelete {
		workload = workload.With("spec: {updateStrategy: {type: OnDelete}}")
	}
	if t.minReadySeconds > 0 {
		workload = workload.With("spec: {minReadySeconds: %d}", t.minReadySeconds)
	}
	switch t.strategy {
	case recreates:
		workload = workload.With("spec: {strategy: {type: Recreate}}")
	case neverSurges:
		workload = workload.With("spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}")
	}
	if t.workload = t.round.Create(workload); t.fault != mismatch {
		t.expected += t.firstMembers()
	}
}

func (t *trial) asJob(workload fx.Object) fx.Object {
	workload = workload.With("apiVersion: batch/v1, spec: {replicas: null, selector: null, template: {spec: {restartPolicy: Never}}}")
	workload = workload.With("spec: {parallelism: %d, completions: %d}", t.firstMembers(), t.replicas)
	if t.indexed {
		return workload.With("spec: {completionMode: Indexed, backoffLimitPerIndex: %d}", t.backoffLimit)
	}
	return workload.With("spec: {backoffLimit: %d}", t.backoffLimit)
}

// grow adds the members that are to be sound.
func (t *trial) grow() {
	switch {
	case t.firstMembers() == t.replicas:
	case t.kind == job:
		t.round.Patch(t.workload, "spec: {parallelism: %d}", t.replicas)
	default:
		t.round.Patch(t.workload, "spec: {replicas: %d}", t.replicas)
	}
	t.expected += t.replicas - t.firstMembers()
}
