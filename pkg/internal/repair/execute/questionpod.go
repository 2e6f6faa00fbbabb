package execute

import (
	"cmp"
	"context"
	_ "embed" // for the script
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

//go:embed question.sh
var questionScript string

const (
	questionPrefix = "kubectl-safety-ask-"
	// maxIPsPerPod keeps the replies within the 4096 bytes of a termination message.
	maxIPsPerPod = 250
	// askingTime is what the script needs for that many, with room to spare.
	askingTime = 30 * time.Second
	// maxStartTime is how long a pod may take to start, its image pull included.
	maxStartTime = time.Minute
)

var errNoSuchLink = errors.New("the node does not have that network interface")

// nodeReply is what one node found out.
type nodeReply struct {
	answered []netip.Addr
	// err is nil only if every other IP was asked for, and was silent.
	err error
}

// questionPod reports in its termination message, which needs neither pods/log nor a way to the kubelet.
func (x *executor) questionPod(q plan.Question, ips []netip.Addr, node string) *shortPod {
	// What comes from the cluster is passed as arguments, and is never part of the script.
	command := []string{"sh", "-c", questionScript, "ask", q.Link.Interface, strconv.Itoa(q.Link.VLAN)}
	for _, ip := range ips {
		command = append(command, ip.String())
	}
	capabilities := []corev1.Capability{"NET_RAW"}
	if q.IP.Is6() {
		capabilities = append(capabilities, "NET_ADMIN")
	}
	pod := newShortPod(x.client, q.Namespace, questionPrefix, node, min(x.VerifyTimeout, maxStartTime)+askingTime, corev1.Container{
		Name: "ask", Image: q.Image, Command: command,
		SecurityContext: &corev1.SecurityContext{
			RunAsUser: new(int64(0)), ReadOnlyRootFilesystem: new(true), AllowPrivilegeEscalation: new(false),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: capabilities},
		},
	})
	if q.IP.Is6() {
		pod.spec.TerminationGracePeriodSeconds = new(int64(10)) // It has routes to remove.
	}
	return pod
}

func askFrom(ctx context.Context, pod *shortPod, ips []netip.Addr) (got nodeReply) {
	ended := false
	err := pod.run(ctx, func(pod *corev1.Pod) error {
		got, ended = readReply(pod, ips), true
		return nil
	})
	if !ended {
		got.err = err
	}
	return got
}

func readReply(pod *corev1.Pod, ips []netip.Addr) nodeReply {
	var message string
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == "ask" && status.State.Terminated != nil {
			message = status.State.Terminated.Message
		}
	}
	var got nodeReply
	asked, done := map[int]bool{}, false
	for line := range strings.Lines(message) {
		word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		i, err := strconv.Atoi(rest)
		isIP := err == nil && i >= 0 && i < len(ips)
		switch {
		case word == "answered" && isIP:
			asked[i], got.answered = true, append(got.answered, ips[i])
		case word == "silent" && isIP:
			asked[i] = true
		case word == "missing":
			got.err = errNoSuchLink
		case word == "error":
			got.err = errors.New(cmp.Or(rest, "a command in the pod failed"))
		case word == "done":
			done = true
		}
	}
	switch {
	case got.err != nil:
	case pod.Status.Phase != corev1.PodSucceeded:
		got.err = fmt.Errorf("the pod failed: %.300s", text.OneLine(cmp.Or(pod.Status.Message, message, "its image may have no sh")))
	case !done || len(asked) < len(ips):
		got.err = errors.New("the pod did not query every IP")
	}
	return got
}
