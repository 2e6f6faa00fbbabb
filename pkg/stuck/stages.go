package stuck

// predicament is how a stage is worded: after "The pod", and after a count.
type predicament struct{ one, many string }

var predicaments = map[Stage]predicament{
	Creation:      {"cannot create its pods", "workloads cannot create their pods"},
	Scheduling:    {"cannot be scheduled", "pods cannot be scheduled"},
	Binding:       {"waits for PVC {pvc}, which is not bound to a PV", "pods wait for a PVC that is not bound to a PV"},
	Attach:        {"waits for PVC {pvc} to attach to {node}", "pods wait for a volume to attach"},
	Mount:         {"cannot mount PVC {pvc} on {node}", "pods cannot mount a volume"},
	Sandbox:       {"cannot get a pod sandbox on {node}", "pods cannot get a pod sandbox"},
	Images:        {"waits for image {image}", "pods wait for an image"},
	Configuration: {"cannot start container {container}", "pods cannot start a container"},
	Containers:    {"cannot start container {container} on {node}", "pods cannot start a container"},
	Init:          {"is stuck at init container {container}", "pods are stuck at an init container"},
	Running:       {"keeps restarting container {container}", "pods keep restarting a container"},
	Readiness:     {"is not Ready", "pods are not Ready"},
	Completion:    {"does not finish", "pods do not finish"},
	Failed:        {"has failed", "pods have failed"},
	Stop:          {"is stuck Terminating on {node}", "pods are stuck Terminating"},
	Unmount:       {"is stuck Terminating on {node}, with its containers stopped", "pods are stuck Terminating, with their containers stopped"},
	Finalizers:    {"is stuck Terminating", "pods are stuck Terminating"},
	Resize:        {"has not been resized", "PVCs have not been resized"},
	Starting:      {"does not start on {node}", "pods do not start"},
	Node:          {"is blocked by node {node}", "pods are blocked by their node"},
}

func (w *Wait) predicament() predicament {
	p := predicaments[w.Stage]
	switch {
	case w.Stage == Node && w.Pod == nil:
		return predicament{"cannot run pods", "nodes cannot run pods"}
	case w.Stage == Binding && w.Pod == nil:
		p.one = "is not bound to a PV"
	case w.Stage == Attach && w.Claim == nil:
		p.one = "waits for a volume to attach to {node}"
	case w.Stage == Mount && w.Claim == nil:
		p.one = "cannot mount a volume on {node}"
	case w.Stage == Images && w.Container == nil:
		p.one = "waits for an image"
	}
	return p
}

var (
	readDaemonLog  = Step{Say: "Read the log of the plugin that is responsible for this step:", Run: "kubectl logs {daemon} --namespace {daemonNamespace} --all-containers --tail 100"}
	readKubeletLog = Step{Say: "On {node}, search the kubelet's log for the pod:", Run: "journalctl -u kubelet --since -30min --grep {pod}"}
	readOwnLog     = Step{Say: "Read the container's log:", Run: "kubectl logs {pod} --namespace {namespace} --container {container}"}
)

// withoutACause says where to look next.
func (c *Case) withoutACause() []Step {
	switch c.Stage {
	case Binding, Resize:
		return []Step{readDaemonLog}
	case Attach:
		return []Step{readDaemonLog, {Say: "Check the disk in your storage console. Do not remove the finalizer of the VolumeAttachment: Kubernetes would treat the disk as detached, and attach it to another node."}}
	case Mount, Sandbox:
		return []Step{readDaemonLog, readKubeletLog, {Say: "If pods fail only on this node, cordon the node. Re-creating the pod on the same node rarely helps."}}
	case Stop, Unmount:
		return []Step{{Say: "Do not force-delete the pod: its containers and mounts would stay on the node, and kubectl would no longer show them."}, readKubeletLog}
	case Starting, Images, Configuration, Containers:
		return []Step{readKubeletLog}
	case Init, Running, Readiness, Failed:
		return []Step{readOwnLog}
	case Node:
		return []Step{{Say: "On {node}, read the kubelet's log:", Run: "journalctl -u kubelet --since -30min"}}
	}
	return nil
}
