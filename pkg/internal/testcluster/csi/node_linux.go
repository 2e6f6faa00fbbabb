package csi

import (
	"context"
	"fmt"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
)

// nodeSocket serves both the registration and the plugin.
const nodeSocket = "/var/lib/kubelet/plugins_registry/" + Name + ".sock"

// node mounts disks on one machine.
type node struct {
	spec.UnimplementedNodeServer
	registration.UnimplementedRegistrationServer
	machine *testcluster.Machine
	image   func(handle string) string
}

func (n *node) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{Type: registration.CSIPlugin, Name: Name, Endpoint: nodeSocket, SupportedVersions: []string{"1.0.0"}}, nil
}

func (n *node) NotifyRegistrationStatus(context.Context, *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	return &registration.RegistrationStatusResponse{}, nil
}

func (n *node) NodeGetInfo(context.Context, *spec.NodeGetInfoRequest) (*spec.NodeGetInfoResponse, error) {
	return &spec.NodeGetInfoResponse{NodeId: n.machine.Name}, nil
}

func (n *node) NodeGetCapabilities(context.Context, *spec.NodeGetCapabilitiesRequest) (*spec.NodeGetCapabilitiesResponse, error) {
	rpc := &spec.NodeServiceCapability_RPC{Type: spec.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME}
	return &spec.NodeGetCapabilitiesResponse{Capabilities: []*spec.NodeServiceCapability{{Type: &spec.NodeServiceCapability_Rpc{Rpc: rpc}}}}, nil
}

func (n *node) NodeStageVolume(_ context.Context, r *spec.NodeStageVolumeRequest) (*spec.NodeStageVolumeResponse, error) {
	path := r.PublishContext[deviceKey]
	if path == "" { // Without an attach step, the node reaches the disk by itself.
		device, err := openLoop(n.image(r.VolumeId))
		if err != nil {
			return nil, err
		}
		defer device.Close()
		path = device.Name()
	}
	return &spec.NodeStageVolumeResponse{}, n.mount("-t ext4", path, r.StagingTargetPath)
}

func (n *node) NodeUnstageVolume(_ context.Context, r *spec.NodeUnstageVolumeRequest) (*spec.NodeUnstageVolumeResponse, error) {
	return &spec.NodeUnstageVolumeResponse{}, n.unmount(r.StagingTargetPath)
}

func (n *node) NodePublishVolume(_ context.Context, r *spec.NodePublishVolumeRequest) (*spec.NodePublishVolumeResponse, error) {
	return &spec.NodePublishVolumeResponse{}, n.mount("--bind", r.StagingTargetPath, r.TargetPath)
}

func (n *node) NodeUnpublishVolume(_ context.Context, r *spec.NodeUnpublishVolumeRequest) (*spec.NodeUnpublishVolumeResponse, error) {
	return &spec.NodeUnpublishVolumeResponse{}, n.unmount(r.TargetPath)
}

func (n *node) mount(options, source, target string) error {
	return n.shell("mkdir -p %[3]q; mountpoint -q %[3]q || mount %[1]s %[2]q %[3]q", options, source, target)
}

func (n *node) unmount(target string) error {
	return n.shell("if mountpoint -q %[1]q; then umount %[1]q; fi", target)
}

func (n *node) shell(format string, args ...any) error {
	if out, err := n.machine.Command(fmt.Sprintf(format, args...)).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}
