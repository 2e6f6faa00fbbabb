package pod

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

var (
	anyRun  = stuck.At(stuck.Containers, stuck.Init, stuck.Running, stuck.Failed)
	readLog = stuck.Step{Say: "Read the container's log. If the container has restarted, add --previous:", Run: "kubectl logs {pod} --namespace {namespace} --container {container}"}
)

// These are about what runs in the pod. The texts are those of the kubelet, containerd and runc.
var programCauses = []stuck.Cause{
	{
		ID: "program.not-found", Stages: anyRun, Certain: true, OnlyCounted: true,
		Text: `executable file not found|exec: \\?"[^"]*": (stat \S+ )?no such file|no command specified`,
		Says: "the container's command is not in the image",
		Fix:  []stuck.Step{{Say: "Correct the container's command, or the image. Each argument must be a separate item in the list. Check that no volume is mounted over the program."}},
	},
	{
		ID: "program.not-executable", Stages: anyRun, Certain: true, OnlyCounted: true,
		Text: `exec: \\?"[^"]*": (permission denied|is a directory)`,
		Says: "the container's command is not executable",
		Fix:  []stuck.Step{{Say: "Make the file executable in the image. For a script from a ConfigMap, set the volume's defaultMode to 0755."}},
	},
	{
		ID: "program.mount-path", Stages: anyRun, OnlyCounted: true,
		Text: `(error mounting|mounting \\*").*(not a directory|read-only file system)`,
		Says: "a volumeMount mounts a directory over a file, or is inside another mount that is read-only",
		Fix:  []stuck.Step{{Say: "Check each mountPath. A subPath must be a key of its ConfigMap or Secret: otherwise the kubelet creates a directory of that name."}},
	},
	{
		ID: "program.binary-environment", Stages: anyRun, Certain: true, OnlyCounted: true,
		Text: `environment variable.*(nul byte|null)|setenv: invalid argument`,
		Says: "an environment variable of the container contains binary data",
		Fix:  []stuck.Step{{Say: "Look for a Secret value that is binary, or was not encoded in base64. Mount a binary value as a file."}},
	},
	{
		ID: "program.out-of-memory", Stages: anyRun, Certain: true, OnlyCounted: true,
		Text: `^OOMKilled`,
		Says: "the container runs out of memory (OOMKilled)",
		Fix:  []stuck.Step{{Say: "Raise the memory limit of container {container}, or make the program use less. If the container has no limit, the node ran out of memory, so raise the memory request."}},
	},
	{
		ID: "program.killed-by-probe", Stages: stuck.At(stuck.Init, stuck.Running, stuck.Readiness), Check: checkKilledLately, OnlyCounted: true,
		Text: `failed (?P<probe>liveness|startup) probe, will be restarted`,
		Says: "the container fails its {probe} probe, and the kubelet restarts it",
		Fix:  []stuck.Step{{Say: "Check the probe's port, path and timeout. If the program is only slow to start, give it a startupProbe that allows enough time."}, readLog},
	},
	{
		ID: "program.hook-failed", Stages: stuck.At(stuck.Init, stuck.Running), Certain: true, OnlyCounted: true,
		Text: `PostStartHook`,
		Says: "the container's postStart hook fails, and the kubelet kills the container",
		Fix:  []stuck.Step{{Say: "Fix the hook. It runs at the same time as the container's program, so it may start before the program is ready."}},
	},
	{
		ID: "program.exits-at-once", Stages: stuck.At(stuck.Running), Vague: true, Certain: true, OnlyCounted: true,
		Text: `exited with code 0\b`,
		Says: "the container's program exits without an error, and the pod's restartPolicy starts it again",
		Fix:  []stuck.Step{{Say: "Keep the program in the foreground. If the program is meant to exit, run it as a Job."}, readLog},
	},
	{
		ID: "program.fails", Stages: stuck.At(stuck.Init, stuck.Running, stuck.Failed), Vague: true, OnlyCounted: true, Certain: true,
		Text: `^Error: container \S+ exited with code (?P<code>\d+)`,
		Says: "the container's program exits with code {code}",
		Fix:  []stuck.Step{readLog},
	},
	{
		ID: "program.not-ready", Stages: stuck.At(stuck.Init, stuck.Readiness), Vague: true, Certain: true, OnlyCounted: true,
		Text: `(?P<probe>Readiness|Startup) probe (failed|errored)`,
		Says: "container {container} fails its probe ({probe})",
		Fix:  []stuck.Step{{Say: "Check the probe's port, path and timeout, and that the program listens on the pod's IP and not only on localhost."}, readLog},
	},
	{
		ID: "program.init-still-runs", Stages: stuck.At(stuck.Init), Vague: true, OnlyCounted: true,
		Says: "the init container is waiting for something, such as a Service that is not available yet",
		Check: func(c *stuck.Case) stuck.Proof {
			if c.Container.State.Running == nil {
				return stuck.RuledOut
			}
			return stuck.Likely
		},
		Fix: []stuck.Step{readLog},
	},
	{
		ID: "program.sidecar-runs-on", Stages: stuck.At(stuck.Completion), Check: withoutErrors, OnlyCounted: true,
		Says: "the pod's main program has exited, and container {container} never exits by itself",
		Fix:  []stuck.Step{{Say: "Run container {container} as a native sidecar (an init container with restartPolicy: Always). Service meshes have a setting for this. Or make the main program tell the sidecar to stop."}},
	},
	{
		ID: "readiness.gate", Stages: stuck.At(stuck.Readiness), Certain: true,
		Text: `ReadinessGatesNotReady`,
		Says: "a readiness gate is not met",
		Fix:  []stuck.Step{{Say: "The controller that owns the readiness gate, usually a load balancer controller, must set the gate's condition. Check the pod's health in that load balancer, and read the controller's log."}},
	},
	{
		ID: "readiness.stale", Stages: stuck.At(stuck.Readiness),
		Says: "the kubelet did not mark the pod as Ready again after {node} was briefly unreachable, so the pod receives no traffic",
		Check: func(c *stuck.Case) stuck.Proof {
			if !hasStaleCondition(c.View, c.Wait) {
				return stuck.RuledOut
			}
			c.Note("All containers of the pod are ready, and node %s is Ready.", c.Node)
			return stuck.Likely
		},
		Fix: []stuck.Step{{Say: "Restart the kubelet on {node}, or re-create the pod. Restarting the kubelet does not stop any container."}},
	},
}

// hasStaleCondition reports a pod that is not Ready for no reason that its kubelet knows.
func hasStaleCondition(v *state.View, w *stuck.Wait) bool {
	ready := w.Pod.Condition(corev1.PodReady)
	if w.Container != nil || ready.Status != "False" || ready.Reason == "ReadinessGatesNotReady" || !node.Healthy(v, w.Node) {
		return false
	}
	return v.Now().Sub(state.Nodes.Find(v, "", w.Node).ReadyCondition().Since) >= stuck.After
}

// checkKilledLately proves the cause if the probe failed in the container's last run.
func checkKilledLately(c *stuck.Case) stuck.Proof {
	if c.Container == nil {
		return stuck.RuledOut
	}
	ofTheLastRun := func(ended *state.Termination) bool { return ended != nil && c.Error.Last >= ended.StartedAt }
	if slices.ContainsFunc([]*state.Termination{c.Container.State.Terminated, c.Container.Last.Terminated}, ofTheLastRun) {
		return stuck.Proved
	}
	return stuck.Likely
}
