package csi

import (
	"context"
	"os"
	"sync"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// deviceKey tells the node which device an attachment has made.
const deviceKey = "device"

// controller is the storage system. It gives a disk to one node at a time, but does
// not fence: a node that has the disk mounted when it is detached goes on writing.
type controller struct {
	spec.UnimplementedControllerServer
	image func(handle string) string

	mutex       sync.Mutex
	attachments map[string]attachment
}

type attachment struct {
	node   string
	device *os.File
}

func newController(image func(string) string) *controller {
	return &controller{image: image, attachments: map[string]attachment{}}
}

func (c *controller) ControllerGetCapabilities(context.Context, *spec.ControllerGetCapabilitiesRequest) (*spec.ControllerGetCapabilitiesResponse, error) {
	rpc := &spec.ControllerServiceCapability_RPC{Type: spec.ControllerServiceCapability_RPC_PUBLISH_UNPUBLISH_VOLUME}
	return &spec.ControllerGetCapabilitiesResponse{Capabilities: []*spec.ControllerServiceCapability{{Type: &spec.ControllerServiceCapability_Rpc{Rpc: rpc}}}}, nil
}

func (c *controller) ControllerPublishVolume(_ context.Context, r *spec.ControllerPublishVolumeRequest) (*spec.ControllerPublishVolumeResponse, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	current, attached := c.attachments[r.VolumeId]
	if attached && current.node != r.NodeId {
		return nil, status.Errorf(codes.FailedPrecondition, "%s is attached to %s", r.VolumeId, current.node)
	}
	if !attached {
		device, err := openLoop(c.image(r.VolumeId))
		if err != nil {
			return nil, err
		}
		current = attachment{node: r.NodeId, device: device}
		c.attachments[r.VolumeId] = current
	}
	return &spec.ControllerPublishVolumeResponse{PublishContext: map[string]string{deviceKey: current.device.Name()}}, nil
}

func (c *controller) ControllerUnpublishVolume(_ context.Context, r *spec.ControllerUnpublishVolumeRequest) (*spec.ControllerUnpublishVolumeResponse, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if current, attached := c.attachments[r.VolumeId]; attached && current.node == r.NodeId {
		current.device.Close()
		delete(c.attachments, r.VolumeId)
	}
	return &spec.ControllerUnpublishVolumeResponse{}, nil
}

func (c *controller) holder(handle string) string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.attachments[handle].node
}

func (c *controller) detachAll() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, current := range c.attachments {
		current.device.Close()
	}
	clear(c.attachments)
}
