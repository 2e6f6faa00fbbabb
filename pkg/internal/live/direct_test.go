package live

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestAKubeletIsDialedOnlyAtAnIPOfItsNode(t *testing.T) {
	internal := func(ip string) corev1.NodeAddress {
		return corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip}
	}
	external := corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: "198.51.100.7"}
	for _, c := range []struct {
		addresses []corev1.NodeAddress
		port      int32
		want      string
	}{
		{[]corev1.NodeAddress{external, internal("192.0.2.7")}, 10250, "192.0.2.7:10250"},
		{[]corev1.NodeAddress{internal("2001:db8::7"), internal("192.0.2.7")}, 10260, "[2001:db8::7]:10260"},
		{[]corev1.NodeAddress{external}, 10250, "198.51.100.7:10250"},
		{[]corev1.NodeAddress{external}, 0, ""},
		{[]corev1.NodeAddress{external}, 1<<16 + 443, ""},
		{[]corev1.NodeAddress{{Type: corev1.NodeHostName, Address: "node-1"}, internal("example.com"), internal("192.0.2.7/path")}, 10250, ""},
		{[]corev1.NodeAddress{internal("169.254.1.1"), internal("::ffff:169.254.1.1"), internal("fe80::1%eth0"), internal("0.0.0.0")}, 10250, ""},
	} {
		node := nodeEndpoint{Addresses: c.addresses}
		node.DaemonEndpoints.KubeletEndpoint.Port = c.port
		got, err := node.kubeletAddress()
		if (err != nil) != (c.want == "") || err == nil && got.String() != c.want {
			t.Errorf("%v: got %v and %v, want %q", c.addresses, got, err, c.want)
		}
	}
}

func TestAMachineLooksOffOnlyToWhoReachesOtherNodes(t *testing.T) {
	for _, message := range []string{"dial tcp 192.0.2.7:10250: i/o timeout", "dial tcp 192.0.2.7:10250: connect: no route to host"} {
		for reachesNodes, want := range map[bool]state.Cause{true: "", false: state.CauseUnclear} {
			if got := failedDirectly(errors.New(message), kube.KubeletPage{}, reachesNodes); got.Outcome != state.Failed || got.Cause != want {
				t.Errorf("%s: got %+v, want cause %q", message, got, want)
			}
		}
	}
}
