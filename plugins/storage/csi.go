package storage

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// The texts are from Kubernetes (pkg/volume/csi), kubernetes-csi/external-attacher and external-provisioner (pkg/controller), ceph/ceph-csi, and gRPC.

const (
	notRegistered = `driver name (\S+) not found in the list of registered CSI drivers|CSINode \S+ does not contain driver ([\w.-]*\w)|has no NodeID annotation`
	socketRefused = `dial unix \S+: connect: (?:connection refused|no such file or directory)`
)

var (
	unregistered = regexp.MustCompile(notRegistered)
	unreachable  = regexp.MustCompile(notRegistered + "|" + socketRefused)
)

var kubeletRootAdvice = stuck.Step{Say: "If the driver's pod runs, compare its hostPath volumes and --kubelet-registration-path with the kubelet's --root-dir. " +
	"Most charts assume /var/lib/kubelet, and have a value such as kubeletDir for another directory."}

var csiCauses = []stuck.Cause{
	{
		ID: "csi.node-plugin-down", Stages: stuck.At(stuck.Attach, stuck.Mount, stuck.Unmount), Check: nodePluginDown,
		Says: "the node plugin of CSI driver {driver} is not Ready on {node}",
		Fix:  []stuck.Step{inspectPlugin, readPluginLog, {Say: "The kubelet tries again by itself when the plugin is running. Do not force-delete pod {pod}."}},
	},
	{
		ID: "csi.node-plugin-missing", Stages: stuck.At(stuck.Attach, stuck.Mount, stuck.Unmount), Check: nodePluginMissing,
		Says: "the node plugin of CSI driver {driver} has no pod on {node}",
		Fix: []stuck.Step{
			{
				Say: "The CSI node plugin runs on other nodes. Give its DaemonSet a toleration for each taint of {node}, and a nodeSelector and affinity that allow that node:",
				Run: "kubectl describe daemonset {plugin} --namespace {pluginNamespace}",
			},
			{Say: "If an operator or an add-on owns the DaemonSet, set the tolerations there. If {node} must not use this storage, keep the workload off that node."},
		},
	},
	{
		ID: "csi.wrong-kubelet-directory", Stages: stuck.At(stuck.Attach, stuck.Mount), Text: notRegistered, Check: wrongKubeletDirectory,
		Says: "CSI driver {driver} registers under /var/lib/kubelet, but the kubelet's root directory on {node} is {root}",
		Fix: []stuck.Step{
			{Say: "Set the kubelet's root directory to {root} in the driver's chart or manifests: in its hostPath volumes and in --kubelet-registration-path. The value is often named kubeletDir."},
			readPluginLog,
		},
	},
	{
		ID: "csi.driver-not-installed", Stages: stuck.At(stuck.Attach, stuck.Mount), Text: notRegistered, Check: driverNotInstalled,
		Says: "CSI driver {driver} is not installed, or runs on no node",
		Fix: []stuck.Step{
			{Say: "Install the driver or enable its add-on. If the driver is installed, find out why its DaemonSet has no running pod on {node}, and check that the driver's name matches the name in the volume:", Run: "kubectl get csidrivers,daemonsets --all-namespaces"},
			kubeletRootAdvice,
		},
	},
	{
		ID: "csi.driver-not-registered", Stages: stuck.At(stuck.Attach, stuck.Mount), Text: notRegistered, Check: driverNotRegistered,
		Says: "CSI driver {driver} is not registered with the kubelet on {node}",
		Fix: []stuck.Step{
			{Say: "Check that the driver's node plugin runs on {node}, and tolerates the node's taints. The plugin's registrar container logs why the registration fails:", Run: readPluginLog.Run},
			kubeletRootAdvice, restartNodePlugin,
		},
	},
	{
		ID: "csi.socket-refused", Stages: stuck.At(stuck.Mount), Text: socketRefused,
		Check: func(c *stuck.Case) stuck.Proof { return likelyIf(!overtaken(c)) },
		Says:  "the node plugin of CSI driver {driver} does not listen on its socket on {node}",
		Fix: []stuck.Step{
			{Say: "Check whether the plugin keeps restarting, for example because it reaches its memory limit:", Run: "kubectl describe pod {daemon} --namespace {daemonNamespace}"},
			kubeletRootAdvice, restartNodePlugin,
		},
	},
	{
		ID: "csi.plugin-crashes", Stages: stuck.At(stuck.Binding, stuck.Attach, stuck.Mount), Vague: true, Check: nothingElseSaid,
		Text: `code = Unavailable desc = error reading from server: EOF`,
		Says: "CSI driver {driver} crashes, or is killed, while it works on the volume",
		Fix: []stuck.Step{
			{Say: "Check why the driver's container terminated. If the container was OOMKilled, raise its memory limit:", Run: "kubectl describe pod {daemon} --namespace {daemonNamespace}"},
			{Say: "If the container crashed, its previous log has the reason. Check the parameters of the StorageClass, and upgrade the driver."},
		},
	},
	{
		ID: "csi.staging-path-missing", Stages: stuck.At(stuck.Mount), Text: `special device \S+/globalmount does not exist|staging path .*does not exists? on node`,
		Says: "the node plugin of CSI driver {driver} does not mount the kubelet's root directory on {node}",
		Fix: []stuck.Step{
			{Say: "The path in the error starts with the kubelet's real root directory. Set that directory in the driver's chart or manifests, for both hostPath and mountPath. The value is often named kubeletDir; in Rook it is csi.kubeletDirPath."},
		},
	},
	{
		ID: "csi.broken-mount", Stages: stuck.At(stuck.Mount), Text: `mkdir \S*(?:globalmount|[/\\]mount): (?:file exists|Cannot create a file when that file already exists)`,
		Says: "an earlier mount of the volume on {node} is broken, and blocks the new mount",
		Fix: []stuck.Step{
			{Say: "Check that the storage system is reachable. Then stop all pods on {node} that use the volume, and unmount the path that the error names with umount -l. Or drain and reboot the node."},
			{Say: "Do not delete the directory. If the volume is still mounted there, deleting the directory deletes the volume's files, and the data is lost."},
		},
	},
	{
		ID: "csi.controller-down", Stages: stuck.At(stuck.Binding, stuck.Attach), Check: controllerDown,
		Says: "no controller pod of driver {driver} is Ready",
		Fix:  []stuck.Step{inspectPlugin, readPluginLog},
	},
	{
		ID: "csi.secret-missing", Stages: stuck.At(stuck.Binding, stuck.Attach, stuck.Mount), Certain: true,
		Text: `(?:failed to find the secret|error getting secret|failed to load secret|(?i:fetching Node\w+SecretRef)|[cC]ouldn't get secret|failed to get secret from).*secrets? "(?P<secret>[^"]+)" not found`,
		Says: "Secret {secret}, which the driver needs, does not exist",
		Fix: []stuck.Step{
			{Say: "Create Secret {secret} in the namespace that the error names. The PV or the StorageClass chooses that namespace, which can differ from the pod's namespace."},
			{Say: "A PV keeps the Secret's name from when it was created, so a change to the StorageClass does not help an existing PV."},
		},
	},
	{
		ID: "csi.inline-not-supported", Stages: stuck.At(stuck.Mount), Certain: true,
		Text: `volume mode "(?P<mode>\w+)" not supported by driver (?P<driver>\S+)`,
		Says: "no CSIDriver object allows {mode} volumes of driver {driver}",
		Fix: []stuck.Step{
			{Say: "If the CSIDriver object is missing, install the driver. If its volumeLifecycleModes lacks Ephemeral, use a PVC instead of the pod's inline csi volume:", Run: "kubectl get csidriver {driver} --output yaml"},
		},
	},
	{
		ID: "csi.provisioning-hangs", Stages: stuck.At(stuck.Binding), Vague: true, Text: stuck.TimedOut + "|" + stuck.StillBusy, Check: nothingElseSaid,
		Says: "the controller of driver {driver} gets no answer from the storage system",
		Fix: []stuck.Step{
			readPluginLog,
			{Say: "Check that the controller's pod can resolve and reach the storage system's API, and that its credentials work. A large clone or restore can also take this long."},
		},
	},
	{
		ID: "csi.attacher-silent", Stages: stuck.At(stuck.Attach), Vague: true, Text: stuck.AttacherSilent + "|" + stuck.TimedOut, Check: nothingElseSaid,
		Says: "the controller of CSI driver {driver} is not running, or gets no answer from the storage system",
		Fix: []stuck.Step{
			{Say: "Check that the driver's controller is installed and running. Its csi-attacher container logs why the attach does not finish:", Run: readPluginLog.Run},
			{Say: "A driver that does not attach volumes, such as an NFS driver, needs a CSIDriver object with attachRequired: false. Check that this object exists:", Run: "kubectl get csidriver {driver}"},
			{Say: "Do not remove the finalizer of the VolumeAttachment. Kubernetes could then attach the disk to two nodes."},
		},
	},
	{
		ID: "csi.mount-hangs", Stages: stuck.At(stuck.Mount), Vague: true, Text: `rpc error.*(?:` + stuck.TimedOut + `)|` + stuck.StillBusy, Check: nothingElseSaid,
		Says: "a mount hangs in the node plugin of CSI driver {driver} on {node}",
		Fix: []stuck.Step{
			{Say: "Check that {node} can reach the storage system. On that node, look for a mount, mkfs or fsck process that is still running. If mkfs or fsck is running, let it finish:", Run: "pgrep -a mount|mkfs|fsck"},
			readPluginLog, restartNodePlugin,
		},
	},
}

func saysUnregistered(w *stuck.Wait) bool {
	return slices.ContainsFunc(w.Errors, func(e stuck.Error) bool { return unregistered.MatchString(e.Text) })
}

// needsNodePlugin reports a wait that a node plugin must end. An attach needs one only to register the node.
func needsNodePlugin(c *stuck.Case) bool {
	driver := driverOf(c.Wait)
	c.Set("driver", driver)
	return driver != "" && (c.Stage != stuck.Attach || saysUnregistered(c.Wait))
}

// provedByKubelet is Proved if the kubelet has said that it cannot reach the plugin.
func provedByKubelet(c *stuck.Case) stuck.Proof {
	if slices.ContainsFunc(c.Errors, func(e stuck.Error) bool { return unreachable.MatchString(e.Text) }) {
		return stuck.Proved
	}
	return stuck.Likely
}

func nodePluginDown(c *stuck.Case) stuck.Proof {
	if !needsNodePlugin(c) {
		return stuck.RuledOut
	}
	if plugin := c.Daemon(); plugin == nil || plugin.Ready() {
		return stuck.RuledOut
	}
	return provedByKubelet(c)
}

func nodePluginMissing(c *stuck.Case) stuck.Proof {
	if !needsNodePlugin(c) {
		return stuck.RuledOut
	}
	driver := c.Value("driver")
	plugins := nodePlugins(c.View, driver)
	if len(plugins) == 0 || len(nodePluginsOn(c.View, driver, c.Node)) > 0 || !state.Pods.Whole(c.View) {
		return stuck.RuledOut
	}
	// A plugin that we do not recognise may serve this node, such as one for Windows.
	if isRegistered(c, driver) && provedByKubelet(c) != stuck.Proved {
		return stuck.RuledOut
	}
	c.Set("plugin", plugins[0].Controller().Name)
	c.Set("pluginNamespace", plugins[0].Namespace)
	if node := state.Nodes.Find(c.View, "", c.Node); node != nil {
		for _, taint := range node.Spec.Taints {
			c.Note("Node %s has the taint %s:%s.", c.Node, taint.Key, taint.Effect)
		}
	}
	return provedByKubelet(c)
}

func isRegistered(c *stuck.Case, driver string) bool {
	record := csiNodes.Find(c.View, "", c.Node)
	return record != nil && record.has(driver)
}

const microK8sLabel = "microk8s.io/cluster"

// unusualKubeletRoot returns the kubelet's directory on distributions that have their own, or "".
func unusualKubeletRoot(node *state.Node) string {
	switch {
	case node == nil:
		return ""
	case node.Labels().Has(microK8sLabel):
		return "/var/snap/microk8s/common/var/lib/kubelet"
	case strings.Contains(node.Status.Info.KubeletVersion, "+k0s"):
		return "/var/lib/k0s/kubelet"
	}
	return ""
}

// wrongKubeletDirectory is never Proved, because the usual directory may be a link to the real one.
func wrongKubeletDirectory(c *stuck.Case) stuck.Proof {
	plugin := c.Daemon()
	root := unusualKubeletRoot(state.Nodes.Find(c.View, "", c.Node))
	pluginRuns := plugin != nil && plugin.Ready()
	if !pluginRuns || root == "" || isRegistered(c, driverOf(c.Wait)) {
		return stuck.RuledOut
	}
	c.Set("root", root)
	return likelyIf(slices.ContainsFunc(socketFolders(plugin), func(folder socketFolder) bool { return folder.root == "/var/lib/kubelet" }))
}

// driverNotInstalled is never Proved, because the driver may have pods that we do not recognise.
func driverNotInstalled(c *stuck.Case) stuck.Proof {
	driver := driverOf(c.Wait)
	c.Set("driver", driver)
	registeredSomewhere := csiNodes.Any(c.View, func(node *csiNode) bool { return node.has(driver) })
	seenAll := state.Pods.Whole(c.View) && csiNodes.Whole(c.View)
	hasNoTrace := !registeredSomewhere && len(nodePlugins(c.View, driver)) == 0
	return likelyIf(seenAll && hasNoTrace && !overtaken(c))
}

// driverNotRegistered is what is left when no other check knows why.
func driverNotRegistered(c *stuck.Case) stuck.Proof {
	for _, better := range []func(*stuck.Case) stuck.Proof{nodePluginDown, nodePluginMissing, wrongKubeletDirectory, driverNotInstalled} {
		if better(c) != stuck.RuledOut {
			return stuck.RuledOut
		}
	}
	if overtaken(c) {
		return stuck.RuledOut
	}
	if !isRegistered(c, driverOf(c.Wait)) {
		return stuck.Proved
	}
	// Every pod on a new node gets this error until the plugin has started.
	if c.Errors[0].Last.Sub(c.Error.Last) > stuck.After {
		return stuck.RuledOut
	}
	c.Note("The CSINode of %s lists the driver, so the driver was registered before the error, or has registered since.", c.Node)
	return stuck.Likely
}

func controllerDown(c *stuck.Case) stuck.Proof {
	// Without a VolumeAttachment, the controller has not been asked yet.
	if c.Stage == stuck.Attach && (c.Attachment == nil || saysUnregistered(c.Wait)) {
		return stuck.RuledOut
	}
	controller := c.Daemon()
	return likelyIf(controller != nil && !controller.Ready())
}
