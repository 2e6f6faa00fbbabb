package distribution_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/all"
)

func nodeWith(info string) fx.Object { return fx.Node("node-1").With("status: {nodeInfo: {%s}}", info) }

const (
	linuxPrograms = `systemctl|journalctl|for id in|/proc/`
	usualUnit     = `systemctl \w+ kubelet|-u kubelet|-u containerd|crictl`
)

// platforms has, for each, what the advice on a ghost and on a hanging runtime must have, and what the node lacks.
var platforms = map[string]struct {
	node                  fx.Object
	ghost, runtime, lacks string
}{
	"kubeadm":        {fx.Node("node-1"), "systemctl stop kubelet", "-u containerd", "talosctl"},
	"k3s":            {nodeWith("kubeletVersion: v1.34.1+k3s1"), "systemctl stop k3s-agent", "k3s/agent/containerd/containerd.log", usualUnit},
	"RKE2":           {nodeWith("kubeletVersion: v1.34.1+rke2r1"), "systemctl start rke2-agent", "rke2/agent/containerd/containerd.log", usualUnit},
	"k0s":            {nodeWith("kubeletVersion: v1.34.1+k0s"), "systemctl stop k0sworker", "-u k0sworker", usualUnit},
	"k0s controller": {nodeWith("kubeletVersion: v1.34.1+k0s").Label("node.k0sproject.io/role", "control-plane"), "systemctl stop k0scontroller", "-u k0scontroller", usualUnit},
	"MicroK8s":       {fx.Node("node-1").Label("microk8s.io/cluster", "true"), "systemctl stop snap.microk8s.daemon-kubelite", "daemon-containerd", usualUnit},
	"OpenShift":      {fx.Node("node-1").Label("node.openshift.io/os_id", "rhcos"), "over SSH", "-u crio", "talosctl"},
	"Talos": {
		nodeWith("osImage: Talos (v1.13.2)").With("status: {addresses: [{type: InternalIP, address: 192.0.2.7}]}"),
		"talosctl --nodes 192.0.2.7 reboot", "talosctl --nodes 192.0.2.7 logs cri", linuxPrograms + "|crictl|kubelet stop",
	},
	"Bottlerocket":    {nodeWith("osImage: Bottlerocket OS 1.44.0 (aws-k8s-1.33)"), "apiclient reboot", "sudo sheltie", "crictl|systemctl stop"},
	"Windows":         {nodeWith("operatingSystem: windows"), "Stop-Service kubelet", "PowerShell", linuxPrograms},
	"RKE2 on Windows": {nodeWith("operatingSystem: windows, kubeletVersion: v1.34.1+rke2r1"), "Restart-Computer", "PowerShell", linuxPrograms + "|Stop-Service"},
	"EKS":             {nodeWith("kubeletVersion: v1.33.5-eks-113cf36"), "EKS runs the API servers", "-u containerd", "talosctl"},
	"EKS Auto Mode": {
		nodeWith("osImage: 'Bottlerocket (EKS Auto, Standard) 2025.9.1'").OwnedBy(fx.New("karpenter.sh/v1", "NodeClaim", "general-x7k2p")),
		"kubectl delete nodeclaim/general-x7k2p", "replace the node's machine", linuxPrograms + "|crictl|sheltie|uncordon",
	},
	"Fargate":   {fx.Node("node-1").Label("eks.amazonaws.com/compute-type", "fargate"), "AWS Support", "You cannot log in", linuxPrograms + "|crictl"},
	"Autopilot": {fx.Node("gk3-shop-pool-1"), "kubectl drain gk3-shop-pool-1", "You cannot log in", linuxPrograms + "|crictl"},
}

func adviceOf(t *testing.T, c rt.Case) string {
	t.Helper()
	var lines []string
	for _, f := range c.Plan(t, all.Plugins()).Report.Findings {
		for _, advice := range f.Advice {
			lines = append(lines, advice.String())
		}
	}
	return strings.Join(lines, "\n") + "\n"
}

// leadsNowhere is a sentence that announces a command, where none follows.
var leadsNowhere = regexp.MustCompile(`:\n([^$]|$)|\n\n`)

func TestAdviceFitsTheNode(t *testing.T) {
	for name, on := range platforms {
		t.Run(name, func(t *testing.T) {
			ghost := rt.Case{Objects: rt.Objects{on.node}, Ghosts: rt.Objects{fx.Pod("kube-system/old", on.node.Name())}, Rules: []string{"identity"}}
			runtimeDown := rt.Case{Objects: rt.Objects{on.node.NotReady("container runtime is down", time.Hour)}, Rules: []string{"pod"}}
			for want, advice := range map[string]string{on.ghost: adviceOf(t, ghost), on.runtime: adviceOf(t, runtimeDown)} {
				if !strings.Contains(advice, want) || regexp.MustCompile(on.lacks).MatchString(advice) || leadsNowhere.MatchString(advice) {
					t.Errorf("want %q, and none of %s:\n%s", want, on.lacks, advice)
				}
			}
		})
	}
}

func TestAStaleKubeletIsRestartedAsItsPlatformAllows(t *testing.T) {
	for name, want := range map[string]string{
		"kubeadm": "systemctl restart kubelet", "k0s": "systemctl restart k0sworker", "Talos": "service kubelet restart",
		"Windows": "Restart-Service kubelet", "RKE2 on Windows": "Restart-Computer", "EKS Auto Mode": "delete nodeclaim/",
	} {
		pod := fx.Pod("web", "node-1")
		advice := adviceOf(t, rt.Case{Objects: rt.Objects{platforms[name].node, pod, fx.Pod("other", "node-1")}, Lost: rt.Objects{pod}, Rules: []string{"identity"}})
		if !strings.Contains(advice, want) {
			t.Errorf("%s: want %q:\n%s", name, want, advice)
		}
	}
}

func TestAUIDStaysTextInPowerShell(t *testing.T) {
	ghost := fx.Pod("kube-system/old", "node-1").Reborn("a'; Remove-Item $HOME")
	advice := adviceOf(t, rt.Case{Objects: rt.Objects{platforms["Windows"].node}, Ghosts: rt.Objects{ghost}, Rules: []string{"identity"}})
	if !strings.Contains(advice, "io.kubernetes.pod.uid=a___Remove-Item__HOME |") {
		t.Error(advice)
	}
}

func TestOurOwnProgramIsNotAdvisedWhereItCannotRun(t *testing.T) {
	waiting := fx.PendingPod("app", "node-1").Waiting("ContainerCreating", "")
	full := fx.Event(waiting, "FailedCreatePodSandBox", fx.AddFailed("bridge", "failed to allocate for range 0: no IP addresses available in range set: 10.244.1.1-10.244.1.254")).Aged(time.Hour)
	for name, canRun := range map[string]bool{"kubeadm": true, "k0s": true, "Talos": false, "Windows": false, "EKS Auto Mode": false} {
		advice := adviceOf(t, rt.Case{Objects: rt.Objects{platforms[name].node, waiting, full}})
		if strings.Contains(advice, "repair --local") != canRun || !strings.Contains(advice, "replace its machine") {
			t.Errorf("%s:\n%s", name, advice)
		}
	}
}
