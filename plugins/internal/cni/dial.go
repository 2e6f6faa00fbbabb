package cni

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// dialScript takes the target's address and port, the proxy's outbound port, and
// optionally a port that must be listening; ports of /proc/net/tcp are in hex.
// One build of nc explains its failures only with -v, and another has no -v.
const dialScript = `sockets='/proc/net/tcp /proc/net/tcp6'
for tool in nc grep sleep; do command -v $tool >/dev/null || exit 14; done
[ -z "$4" ] || grep -qs ":$4 [0-9A-F]*:[0-9A-F]* 0A" $sockets || exit 13
sleep 2 | nc -w 3 "$1" "$2" >/dev/null 2>&1 &
sleep 1
grep -qs ":$3 [0-9A-F]*:[0-9A-F]* 01" $sockets && exit 10
case $(nc -w 3 "$1" "$2" </dev/null 2>&1 || nc -v -w 3 "$1" "$2" </dev/null 2>&1) in
*'onnection refused'* | *'timed out'*) exit 11 ;;
esac
exit 12`

// Dial tests the outbound redirect to a proxy's port. listener, if not 0, is a port on which the proxy must be listening.
func Dial(target netip.AddrPort, outbound, listener int) []string {
	required := ""
	if listener != 0 {
		required = fmt.Sprintf("%04X", listener)
	}
	return []string{"sh", "-c", dialScript, "probe", target.Addr().String(), strconv.Itoa(int(target.Port())), fmt.Sprintf("%04X", outbound), required}
}

// JudgeDial reads the exit code of Dial. The test proves nothing if the proxy, a
// container of host as it was before the test, has not been running throughout.
func JudgeDial(p *check.Pass, exitCode int32, host *state.Pod, proxy string) (check.Answer, string) {
	now, _ := state.Pods.Get(p.View, host.Namespace, host.Name)
	steady := now != nil && now.UID == host.UID && !now.Terminating()
	if steady {
		before, after := host.ContainerStatus(proxy), now.ContainerStatus(proxy)
		steady = before != nil && after != nil && after.Ready && after.Restarts == before.Restarts
	}
	if !steady && exitCode != 10 {
		return check.Untold, "the proxy stopped or restarted during the test; run the test again"
	}
	switch exitCode {
	case 10:
		return check.Redirected, "the connection arrived at the proxy's outbound port"
	case 11:
		return check.Missing, "the connection left the pod, and was refused or timed out"
	case 12:
		return check.Untold, "the connection was not seen at the proxy, and was not refused either; try a --target that has a route, and on which nothing listens"
	case 13:
		return check.Missing, "the node's proxy has no sockets in the pod"
	}
	return check.Untold, fmt.Sprintf("the container exited with code %d; --image needs sh, nc, grep and sleep", exitCode)
}

// DialObstacle says why a pod cannot be tested now, or returns "". A stopped proxy refuses a redirected connection too.
func DialObstacle(pod *state.Pod, proxy string, target netip.AddrPort) string {
	status := pod.ContainerStatus(proxy)
	unready := proxy != "" && (status == nil || !status.Ready)
	switch {
	// Between its back-offs, a failing init container runs for a moment.
	case !pod.Running() || pod.Terminating() || unready && pod.Status.Phase() == "Pending":
		return "the pod is not running"
	case unready:
		return "the pod's proxy is not Ready"
	case slices.Contains(pod.IPs(), target.Addr().String()):
		return "the target is the pod's own IP, which is never redirected"
	}
	return ""
}
