package storage

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// knownDriver says how a driver's usual manifests name its pods. A part of the name is enough, because Helm adds the release's.
type knownDriver struct {
	// suffix ends the driver's name. Rook puts its namespace first.
	suffix                   string
	nodePlugins, controllers []string
}

var knownDrivers = []knownDriver{
	{"ebs.csi.aws.com", []string{"ebs-csi-node", "aws-ebs-csi-driver-node"}, []string{"ebs-csi-controller", "aws-ebs-csi-driver-controller"}},
	{"efs.csi.aws.com", []string{"efs-csi-node", "aws-efs-csi-driver-node"}, []string{"efs-csi-controller", "aws-efs-csi-driver-controller"}},
	{"disk.csi.azure.com", []string{"csi-azuredisk-node"}, []string{"csi-azuredisk-controller"}},
	{"file.csi.azure.com", []string{"csi-azurefile-node"}, []string{"csi-azurefile-controller"}},
	{"pd.csi.storage.gke.io", []string{"pdcsi-node", "csi-gce-pd-node"}, []string{"csi-gce-pd-controller"}},
	{"csi.vsphere.vmware.com", []string{"vsphere-csi-node", "vsphere-csi-driver-node"}, []string{"vsphere-csi-controller", "vsphere-csi-driver-controller"}},
	{"cinder.csi.openstack.org", []string{"cinder-nodeplugin", "cinder-csi-nodeplugin"}, []string{"cinder-controllerplugin", "cinder-csi-controllerplugin"}},
	{"rbd.csi.ceph.com", []string{"csi-rbdplugin", "rbd-nodeplugin", "rbd.csi.ceph.com-nodeplugin"}, []string{"rbdplugin-provisioner", "rbd-provisioner", "rbd.csi.ceph.com-ctrlplugin"}},
	{"cephfs.csi.ceph.com", []string{"csi-cephfsplugin", "cephfs-nodeplugin", "cephfs.csi.ceph.com-nodeplugin"}, []string{"cephfsplugin-provisioner", "cephfs-provisioner", "cephfs.csi.ceph.com-ctrlplugin"}},
	{"driver.longhorn.io", []string{"longhorn-csi-plugin"}, nil},
	{"local.csi.openebs.io", []string{"lvm-localpv-node", "openebs-lvm-node"}, []string{"lvm-localpv-controller", "openebs-lvm-controller"}},
	{"zfs.csi.openebs.io", []string{"zfs-localpv-node", "openebs-zfs-node"}, []string{"zfs-localpv-controller", "openebs-zfs-controller"}},
	{"cstor.csi.openebs.io", []string{"cstor-csi-node"}, []string{"cstor-csi-controller"}},
	{"csi.trident.netapp.io", []string{"trident-node", "trident-csi"}, []string{"trident-controller", "trident-csi"}},
	{"linstor.csi.linbit.com", []string{"linstor-csi-node", "piraeus-op-csi-node"}, []string{"linstor-csi-controller", "piraeus-op-csi-controller"}},
	{"nfs.csi.k8s.io", []string{"csi-nfs-node"}, []string{"csi-nfs-controller"}},
	{"smb.csi.k8s.io", []string{"csi-smb-node"}, []string{"csi-smb-controller"}},
	{"secrets-store.csi.k8s.io", []string{"secrets-store-csi-driver", "csi-secrets-store"}, nil},
	{"rancher.io/local-path", nil, []string{"local-path-provisioner"}},
	{"openebs.io/local", nil, []string{"localpv-provisioner"}},
	{"nfs-subdir-external-provisioner", nil, []string{"nfs-subdir-external-provisioner", "nfs-client-provisioner"}},
}

// registrars are the usual names of the sidecar that tells the kubelet about a driver. Its arguments are paths and log levels.
var registrars = []string{"node-driver-registrar", "csi-node-driver-registrar", "driver-registrar", "csi-driver-registrar"}

// The sidecars that call a driver's controller, as their containers or images are named.
const (
	attacher    = "csi-attacher"
	provisioner = "csi-provisioner"
)

// providerWord marks the Secrets Store driver's providers, whose names start as the driver's does.
const providerWord = "provider"

func daemonWords() []string {
	words := slices.Concat(registrars, []string{attacher, provisioner, providerWord})
	for _, known := range knownDrivers {
		words = slices.Concat(words, []string{known.suffix}, known.nodePlugins, known.controllers)
	}
	return words
}

func namesOf(driver string) knownDriver {
	for _, known := range knownDrivers {
		if strings.HasSuffix(driver, known.suffix) {
			return known
		}
	}
	return knownDriver{}
}

// daemonOf returns the driver's pod that serves a wait, or nil if there is any doubt.
func daemonOf(v *state.View, w *stuck.Wait) *state.Pod {
	driver := driverOf(w)
	if driver == "" {
		return nil
	}
	switch w.Stage {
	case stuck.Mount, stuck.Unmount:
		return nodePluginOn(v, driver, w.Node)
	case stuck.Attach:
		if saysUnregistered(w) {
			return nodePluginOn(v, driver, w.Node)
		}
		return controllerOf(v, driver, attacher)
	case stuck.Binding:
		return controllerOf(v, driver, provisioner)
	}
	return nil
}

// driverOf also asks the errors, because the PV of a migrated in-tree volume names no driver.
func driverOf(w *stuck.Wait) string {
	for _, e := range w.Errors {
		if groups := unregistered.FindStringSubmatch(e.Text); groups != nil && groups[1]+groups[2] != "" {
			return groups[1] + groups[2]
		}
	}
	return w.Driver()
}

// pluginsByDriver spares a search of all pods for each one that is stuck.
var pluginsByDriver = state.Derive(func(v *state.View) func(driver string) []*state.Pod {
	daemons := state.Pods.Where(v, isDaemon)
	found := map[string][]*state.Pod{}
	return func(driver string) []*state.Pod {
		if _, searched := found[driver]; !searched {
			found[driver] = slices.DeleteFunc(slices.Clone(daemons), func(pod *state.Pod) bool { return !isNodePlugin(pod, driver) })
		}
		return found[driver]
	}
})

func isDaemon(pod *state.Pod) bool { return pod.ControlledBy("DaemonSet") && !pod.Finished() }

// nodePlugins returns a driver's node plugins on all nodes. The slice is shared.
func nodePlugins(v *state.View, driver string) []*state.Pod { return pluginsByDriver(v)(driver) }

func nodePluginsOn(v *state.View, driver, node string) []*state.Pod {
	return slices.DeleteFunc(slices.Clone(v.PodsOn(node)), func(pod *state.Pod) bool { return !isDaemon(pod) || !isNodePlugin(pod, driver) })
}

func nodePluginOn(v *state.View, driver, node string) *state.Pod {
	return oneOf(nodePluginsOn(v, driver, node))
}

// isNodePlugin trusts the folder of the pod's socket over its name, because one program can be installed as two drivers.
func isNodePlugin(pod *state.Pod, driver string) bool {
	folders := socketFolders(pod)
	if slices.ContainsFunc(folders, func(folder socketFolder) bool { return folder.name == driver }) {
		return true
	}
	if slices.ContainsFunc(folders, socketFolder.namesADriver) || strings.Contains(pod.Name, providerWord) {
		return false
	}
	return containsAny(pod.Name, namesOf(driver).nodePlugins)
}

// socketFolder is ROOT/plugins/NAME, where a node plugin listens. Most drivers put their own name there.
type socketFolder struct{ root, name string }

func (f socketFolder) namesADriver() bool {
	return strings.Contains(f.name, ".") && f.name != "kubernetes.io"
}

var socketPath = regexp.MustCompile(`(/[^= ]*)/(?:csi-)?plugins/([^/]+)`)

func socketFolders(pod *state.Pod) []socketFolder {
	var paths []string
	for _, volume := range pod.Spec.Volumes {
		if volume.InTree().HostPath != nil {
			paths = append(paths, volume.InTree().HostPath.Path)
		}
	}
	for container := range pod.Spec.AllContainers() {
		paths = append(paths, container.Args.All()...)
	}
	var folders []socketFolder
	for _, path := range paths {
		if groups := socketPath.FindStringSubmatch(path); groups != nil {
			folders = append(folders, socketFolder{root: groups[1], name: groups[2]})
		}
	}
	return folders
}

// controllersByDriver remembers what controllerOf has found, until the pods change.
var controllersByDriver = state.Derive(func(v *state.View) func(driver, sidecar string) *state.Pod {
	candidates := state.Pods.Where(v, func(pod *state.Pod) bool { return !pod.ControlledBy("DaemonSet") && !pod.Finished() })
	pluginsOf := pluginsByDriver(v)
	found := map[[2]string]*state.Pod{}
	return func(driver, sidecar string) *state.Pod {
		key := [2]string{driver, sidecar}
		if _, searched := found[key]; !searched {
			found[key] = findController(candidates, namesOf(driver).controllers, pluginsOf(driver), sidecar)
		}
		return found[key]
	}
})

// controllerOf returns a pod that provisions or attaches a driver's volumes. It is not Ready only if no replica is.
func controllerOf(v *state.View, driver, sidecar string) *state.Pod {
	return controllersByDriver(v)(driver, sidecar)
}

// findController goes by the usual names, or else takes the sidecar's pod beside the node plugins.
func findController(candidates []*state.Pod, names []string, plugins []*state.Pod, sidecar string) *state.Pod {
	var found []*state.Pod
	for _, pod := range candidates {
		beside := len(plugins) > 0 && pod.Namespace == plugins[0].Namespace
		servesDriver := beside && hasSidecar(pod, sidecar) && isOfDriver(pod, plugins[0])
		if containsAny(pod.Name, names) || servesDriver {
			found = append(found, pod)
		}
	}
	return oneOf(found)
}

func hasSidecar(pod *state.Pod, sidecar string) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(container state.Container) bool {
		return container.Name == sidecar || strings.Contains(container.Image, sidecar)
	})
}

var sharedSidecarImage = regexp.MustCompile(`livenessprobe|registrar|kube-rbac-proxy`)

// isOfDriver reports a pod that runs the node plugin's program. Longhorn's sidecars have pods of their own, and call the node plugin.
func isOfDriver(pod, plugin *state.Pod) bool {
	if strings.Contains(plugin.Name, "longhorn-csi-plugin") {
		return true
	}
	return slices.ContainsFunc(plugin.Spec.Containers, func(own state.Container) bool {
		runsIt := slices.ContainsFunc(pod.Spec.Containers, func(other state.Container) bool { return other.Image == own.Image })
		return runsIt && !sharedSidecarImage.MatchString(own.Image)
	})
}

// oneOf picks a Ready pod, or else the first. It returns nil if the pods are not replicas of one workload.
func oneOf(pods []*state.Pod) *state.Pod {
	if len(pods) == 0 {
		return nil
	}
	for _, pod := range pods {
		if workloadOf(pod) != workloadOf(pods[0]) {
			return nil
		}
	}
	return pods[max(0, slices.IndexFunc(pods, (*state.Pod).Ready))]
}

func workloadOf(pod *state.Pod) string {
	if pod.Controller() == nil {
		return pod.Key()
	}
	_, name := pod.WorkloadByName()
	return state.Key(pod.Namespace, name)
}

func containsAny(name string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
}
