package csi

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// Name is the driver's, and the one that fixture.CSI uses.
const Name = "disk.csi.test"

// Driver is a running driver.
type Driver struct {
	t          testing.TB
	cluster    *testcluster.Cluster
	controller *controller
}

// Start runs the driver on some machines. With attach it also runs csi-attacher, which must be
// in PATH. Without, nothing keeps a disk to one node.
func Start(t testing.TB, cluster *testcluster.Cluster, attach bool, machines ...*testcluster.Machine) *Driver {
	t.Helper()
	d := &Driver{t: t, cluster: cluster}
	d.controller = newController(d.image)
	t.Cleanup(d.controller.detachAll)
	cluster.Create(fixture.New("storage.k8s.io/v1", "CSIDriver", Name).With("spec: {attachRequired: %t}", attach))
	if attach {
		attacher, err := exec.LookPath("csi-attacher")
		if err != nil {
			t.Fatalf("%v; run `make test-nodes`", err)
		}
		socket := filepath.Join(cluster.Dir, "csi.sock")
		d.serve(socket, func(server *grpc.Server) { spec.RegisterControllerServer(server, d.controller) })
		cluster.StartController(attacher, "--csi-address="+socket)
	}
	for _, machine := range machines {
		d.Register(machine)
	}
	return d
}

// Register runs the driver's node plugin on a machine, until that is powered off.
func (d *Driver) Register(machine *testcluster.Machine) {
	d.t.Helper()
	plugin := &node{machine: machine, image: d.image}
	d.serve(filepath.Join(machine.Root(), nodeSocket), func(server *grpc.Server) {
		spec.RegisterNodeServer(server, plugin)
		registration.RegisterRegistrationServer(server, plugin)
	})
	d.cluster.Await("the driver on "+machine.Name, func() bool {
		return strings.Contains(fixture.JSON(d.cluster.Find("storage.k8s.io/v1", "CSINode", machine.Name).Field("spec")), Name)
	})
}

func (d *Driver) serve(socket string, register func(*grpc.Server)) {
	d.t.Helper()
	listener, err := net.Listen("unix", socket)
	if err != nil {
		d.t.Fatal(err)
	}
	server := grpc.NewServer()
	spec.RegisterIdentityServer(server, identity{})
	register(server)
	go func() { _ = server.Serve(listener) }()
	d.t.Cleanup(server.Stop)
}

func (d *Driver) image(handle string) string { return filepath.Join(d.cluster.Dir, handle+".img") }

// NewDisk formats a disk, and returns a volume of the same name for it.
func (d *Driver) NewDisk(handle string) fixture.Object {
	d.t.Helper()
	// Tests corrupt it on purpose, which must not stop the writers or the host.
	if out, err := exec.Command("mkfs.ext4", "-q", "-e", "continue", "-O", "^has_journal", d.image(handle), "16M").CombinedOutput(); err != nil {
		d.t.Fatal(fmt.Errorf("mkfs.ext4: %w: %s", err, out))
	}
	return fixture.Volume(handle, fixture.CSI(handle))
}

// AttachedTo returns the node that the storage system has given a disk to, or "".
func (d *Driver) AttachedTo(handle string) string { return d.controller.holder(handle) }

type identity struct {
	spec.UnimplementedIdentityServer
}

func (identity) GetPluginInfo(context.Context, *spec.GetPluginInfoRequest) (*spec.GetPluginInfoResponse, error) {
	return &spec.GetPluginInfoResponse{Name: Name, VendorVersion: "1"}, nil
}

func (identity) GetPluginCapabilities(context.Context, *spec.GetPluginCapabilitiesRequest) (*spec.GetPluginCapabilitiesResponse, error) {
	service := &spec.PluginCapability_Service{Type: spec.PluginCapability_Service_CONTROLLER_SERVICE}
	return &spec.GetPluginCapabilitiesResponse{Capabilities: []*spec.PluginCapability{{Type: &spec.PluginCapability_Service_{Service: service}}}}, nil
}

func (identity) Probe(context.Context, *spec.ProbeRequest) (*spec.ProbeResponse, error) {
	return &spec.ProbeResponse{}, nil
}
