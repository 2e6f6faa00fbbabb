//go:build bench

package e2e

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// sickness is what makes a crowd sick. Calico gives every pod its address, every
// fifth pod is meshed and has a second address from Whereabouts, and some of each are broken.
type sickness struct {
	crowd
	builtIn storage
	custom  func(key string, object fx.Object)
	// meshedPerFailure is how many meshed pods there are for each that cannot start.
	meshedPerFailure int
	want             []string
}

var (
	passedValidation = typed[corev1.Pod](fx.Pod("a", "a").Meshed(linkerdProxy, linkerdValidator).PassedInit(linkerdValidator, 30*time.Minute))
	failedValidation = typed[corev1.Pod](fx.PendingPod("a", "a").FailingInit(linkerdValidator, 95))
)

func (s *sickness) expect(rule, subject string) { s.want = append(s.want, rule+" "+subject) }

// daemons are the pods that a sick cluster has besides the crowd's.
func (s *sickness) daemons() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, daemon := range []string{"linkerd-cni", "calico-node"} {
		template := typed[corev1.Pod](fx.Installer(daemon, "a"))
		for n := range s.nodes() {
			pod := template.DeepCopy()
			identify(&pod.ObjectMeta, "kube-system", daemon+"-"+nodeName(n))
			pod.Spec.NodeName = nodeName(n)
			pods = append(pods, pod)
		}
	}
	return pods
}

func (s *sickness) plant() {
	for _, pod := range s.daemons() {
		s.builtIn.pod(pod)
	}
	s.plantCalico()
	s.plantWhereabouts()
	for i := 0; i < s.pods; i += 1500 {
		writer, twin := s.pod(i+2), s.pod(i+3)
		writer.Spec.Volumes, writer.Spec.Containers[0].VolumeMounts = s.pod(i).Spec.Volumes, s.pod(i).Spec.Containers[0].VolumeMounts
		twin.Status.PodIP, twin.Status.PodIPs = s.pod(i+4).Status.PodIP, nil
		delete(twin.Annotations, "cni.projectcalico.org/podIPs")
		s.builtIn.pod(writer)
		s.builtIn.pod(twin)
		s.expect("volume.double-mount", fmt.Sprint("disk.csi.test:vol-", i))
		s.expect("calico.mismatch", "pods/"+twin.Status.PodIP)
	}
}

// pod is the crowd's, with the annotations of Calico's plugin.
func (s *sickness) pod(i int) *corev1.Pod {
	pod := s.crowd.pod(i)
	pod.Annotations["cni.projectcalico.org/containerID"] = digest(pod.Name)
	pod.Annotations["cni.projectcalico.org/podIPs"] = pod.Status.PodIP + "/32"
	return pod
}

// plantCalico gives each node a block. One in 50 has a leak.
func (s *sickness) plantCalico() {
	s.custom("crd.projectcalico.org/ippools/pods", fx.CalicoPool("pods", "10.64.0.0/12", 26))
	for n := range s.nodes() {
		node, base := nodeName(n), offset("10.64.0.0", n*64)
		tunnel := func(kind string) fx.BlockHolder {
			return fx.BlockHolder{Handle: kind + "-tunnel-addr-" + node, Secondary: map[string]string{"node": node, "type": kind + "TunnelAddress"}}
		}
		block := fx.NewBlock(base+"/26", node).Assign(tunnel("ipip"), tunnel("vxlan"))
		for i := n; i < s.pods; i += s.nodes() {
			pod := s.pod(i)
			block.Assign(fx.PodHolder(pod.Namespace+"/"+pod.Name, node, digest(pod.Name)))
			s.builtIn.pod(pod)
		}
		if n%50 == 0 {
			s.expect("calico.orphan", "pods/"+offset(base, block.Unallocated[0]))
			block.Assign(fx.PodHolder("gone-from-"+node, node, digest(node)))
		}
		object := block.Object()
		s.custom("crd.projectcalico.org/ipamblocks/"+object.Name(), object)
	}
}

func (s *sickness) plantWhereabouts() {
	const perPool, leaksPerPool = 1000, 40
	for first := 0; first < s.pods; first += 5 * perPool {
		base := offset("172.16.0.0", first/(5*perPool)*2048)
		record, allocations := fx.Pool(base+"/21"), map[string]any{}
		for key := 1; key <= perPool+leaksPerPool; key++ {
			ip, holder := offset(base, key), fmt.Sprint("default/gone-", first+key)
			if i := first + 5*key - 4; key <= perPool && i < s.pods {
				holder = s.mesh(s.pod(i), ip, (first/5+key)%s.meshedPerFailure == 0)
			} else {
				s.expect("whereabouts.orphan", fmt.Sprintf("kube-system/%s/%d", record.Name(), key))
			}
			allocations[fmt.Sprint(key)] = map[string]any{"id": digest(ip), "podref": holder, "ifname": "net1"}
			s.custom("whereabouts.cni.cncf.io/overlappingrangeipreservations/kube-system/"+ip, fx.Reservation(ip, holder))
		}
		record["spec"] = map[string]any{"range": base + "/21", "allocations": allocations}
		s.custom("whereabouts.cni.cncf.io/ippools/kube-system/"+record.Name(), record)
	}
}

// isMeshed tells the pods that plantWhereabouts meshes.
func isMeshed(i int) bool { return i%5 == 1 }

func addProxy(pod *corev1.Pod) {
	pod.Spec.InitContainers = passedValidation.Spec.InitContainers
	pod.Spec.Containers = append(pod.Spec.Containers, passedValidation.Spec.Containers[1])
}

// mesh gives a pod a proxy and a second address, and returns its key.
func (s *sickness) mesh(pod *corev1.Pod, ip string, failing bool) string {
	key := pod.Namespace + "/" + pod.Name
	pod.Annotations["k8s.v1.cni.cncf.io/network-status"] = fmt.Sprintf(`[{"name":"default/macvlan","interface":"net1","ips":[%q]}]`, ip)
	addProxy(pod)
	pod.Status.InitContainerStatuses = passedValidation.Status.InitContainerStatuses
	if failing {
		address := pod.Status.PodIP
		pod.Status = failedValidation.Status
		pod.Status.PodIP = address
		s.expect("linkerd.validator-failed", key)
	}
	s.builtIn.pod(pod)
	return key
}
