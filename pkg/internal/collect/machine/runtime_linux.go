package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	grpcstatus "google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/collect/runtimeconf"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// runtimeSockets puts that of k3s and RKE2 first, because such a machine may also have Docker's containerd.
var runtimeSockets = []string{
	"/run/k3s/containerd/containerd.sock", "/run/k0s/containerd.sock", "/var/snap/microk8s/common/run/containerd.sock",
	"/run/crio/crio.sock", "/run/containerd/containerd.sock", "/run/cri-dockerd.sock",
}

const (
	callTimeout = 10 * time.Second
	// maxReplyBytes is what the kubelet allows.
	maxReplyBytes = 16 << 20
)

// containerRuntime is a runtime that answers over the CRI.
type containerRuntime struct {
	cri.RuntimeServiceClient
	connection *grpc.ClientConn
	name       runtimeconf.Name
}

func (m *machine) connect(ctx context.Context) (*containerRuntime, error) {
	if m.runtime != nil {
		return m.runtime, nil
	}
	sockets := runtimeSockets
	if m.options.RuntimeEndpoint != "" {
		sockets = []string{strings.TrimPrefix(m.options.RuntimeEndpoint, "unix://")}
	}
	failure := errors.New("no socket was found")
	for _, socket := range sockets {
		if _, err := os.Stat(socket); err != nil {
			continue
		}
		if m.runtime, failure = dial(ctx, socket); failure == nil {
			return m.runtime, nil
		}
	}
	return nil, fmt.Errorf("no container runtime answers: %w; give its socket with --runtime-endpoint", failure)
}

func (m *machine) disconnect() {
	if m.runtime != nil {
		_ = m.runtime.connection.Close()
	}
}

func dial(ctx context.Context, socket string) (*containerRuntime, error) {
	connection, err := grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)), grpc.WithUnaryInterceptor(withTimeout))
	if err != nil {
		return nil, err
	}
	runtime := &containerRuntime{RuntimeServiceClient: cri.NewRuntimeServiceClient(connection), connection: connection}
	version, err := runtime.Version(ctx, &cri.VersionRequest{})
	if err != nil {
		return nil, errors.Join(err, connection.Close())
	}
	runtime.name = runtimeconf.Name(version.GetRuntimeName())
	return runtime, nil
}

func withTimeout(ctx context.Context, method string, request, reply any, connection *grpc.ClientConn, call grpc.UnaryInvoker, options ...grpc.CallOption) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return call(ctx, method, request, reply, connection, options...)
}

// info is what the runtime says of its own configuration. It need not say anything.
func (r *containerRuntime) info(ctx context.Context) map[string]string {
	status, _ := r.Status(ctx, &cri.StatusRequest{Verbose: true})
	return status.GetInfo()
}

func (m *machine) Sandboxes(ctx context.Context) ([]evidence.Sandbox, error) {
	runtime, err := m.connect(ctx)
	if err != nil {
		return nil, err
	}
	running, err := runtime.ListContainers(ctx, &cri.ListContainersRequest{
		Filter: &cri.ContainerFilter{State: &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING}},
	})
	if err != nil {
		return nil, err
	}
	containers := map[string][]string{}
	for _, container := range running.GetContainers() {
		containers[container.GetPodSandboxId()] = append(containers[container.GetPodSandboxId()], container.GetMetadata().GetName())
	}
	listed, err := runtime.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
	if err != nil {
		return nil, err
	}
	sandboxes := []evidence.Sandbox{}
	for _, item := range listed.GetItems() {
		pod, source := item.GetMetadata(), item.GetAnnotations()["kubernetes.io/config.source"]
		sandbox := evidence.Sandbox{
			ID: item.GetId(), Namespace: pod.GetNamespace(), Name: pod.GetName(), UID: pod.GetUid(), Created: state.At(time.Unix(0, item.GetCreatedAt())),
			Static: source != "" && source != "api", Containers: containers[item.GetId()],
		}
		if item.GetState() == cri.PodSandboxState_SANDBOX_READY {
			if sandbox.Ready, sandbox.IPs, err = runtime.network(ctx, sandbox.ID); err != nil {
				return nil, err
			}
		}
		sandboxes = append(sandboxes, sandbox)
	}
	return sandboxes, nil
}

// status is nil for a sandbox that has been removed since it was listed.
func (r *containerRuntime) status(ctx context.Context, id string, verbose bool) (*cri.PodSandboxStatusResponse, error) {
	reply, err := r.PodSandboxStatus(ctx, &cri.PodSandboxStatusRequest{PodSandboxId: id, Verbose: verbose})
	if grpcstatus.Code(err) == codes.NotFound {
		return nil, nil
	}
	return reply, err
}

func (r *containerRuntime) network(ctx context.Context, id string) (ready bool, ips []netip.Addr, err error) {
	reply, err := r.status(ctx, id, false)
	status := reply.GetStatus()
	if status == nil || status.GetState() != cri.PodSandboxState_SANDBOX_READY {
		return false, nil, err
	}
	if onHostNetwork(status) {
		return true, nil, nil
	}
	for _, reported := range append([]*cri.PodIP{{Ip: status.GetNetwork().GetIp()}}, status.GetNetwork().GetAdditionalIps()...) {
		if ip, err := netip.ParseAddr(reported.GetIp()); err == nil {
			ips = append(ips, ip)
		}
	}
	return true, ips, nil
}

func onHostNetwork(status *cri.PodSandboxStatus) bool {
	return status.GetLinux().GetNamespaces().GetOptions().GetNetwork() == cri.NamespaceMode_NODE
}

// defaultHandler is "" unless the runtime is CRI-O. containerd shows the type of each sandbox's runtime instead.
func (m *machine) defaultHandler(ctx context.Context) (string, error) {
	if m.runtime.name != runtimeconf.CRIO {
		return "", nil
	}
	return runtimeconf.CRIODefaultHandler(m.Files(), m.runtime.info(ctx))
}

// crioHandlerKey is where CRI-O notes a sandbox's handler, which it leaves out of the status.
const crioHandlerKey = "io.kubernetes.cri-o.RuntimeHandler"

// namespaceOf returns the path of the network namespace that holds a sandbox's rules, or "".
func namespaceOf(reply *cri.PodSandboxStatusResponse, defaultHandler string) string {
	status := reply.GetStatus()
	if status == nil || onHostNetwork(status) {
		return ""
	}
	var info struct {
		RuntimeType string
		RuntimeSpec struct {
			Annotations map[string]string
			Linux       struct{ Namespaces []struct{ Type, Path string } }
		}
	}
	_ = json.Unmarshal([]byte(reply.GetInfo()["info"]), &info) // A runtime need not say.

	// Any other runtime may be a virtual machine, which has its rules inside.
	handler := cmp.Or(status.GetRuntimeHandler(), info.RuntimeSpec.Annotations[crioHandlerKey], defaultHandler)
	plainHandler := slices.Contains([]string{"", "runc", "crun"}, handler)
	plainType := info.RuntimeType == "" || strings.Contains(info.RuntimeType, ".runc.")
	if !plainHandler || !plainType {
		return ""
	}
	for _, namespace := range info.RuntimeSpec.Linux.Namespaces {
		if namespace.Type == "network" {
			return namespace.Path
		}
	}
	return ""
}
