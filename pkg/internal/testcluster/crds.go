package testcluster

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var customKinds = map[string]struct{ apiVersion, resource string }{
	"IPPool":                        {"whereabouts.cni.cncf.io/v1alpha1", "ippools"},
	"OverlappingRangeIPReservation": {"whereabouts.cni.cncf.io/v1alpha1", "overlappingrangeipreservations"},
	"NodeSlicePool":                 {"whereabouts.cni.cncf.io/v1alpha1", "nodeslicepools"},
	"NodeNetworkConfig":             {"acn.azure.com/v1alpha", "nodenetworkconfigs"},
	"NetworkAttachmentDefinition":   {"k8s.cni.cncf.io/v1", "network-attachment-definitions"},
	"CiliumEndpoint":                {"cilium.io/v2", "ciliumendpoints"},
}

func newCRD(name string) fixture.Object {
	return fixture.New("apiextensions.k8s.io/v1", "CustomResourceDefinition", name)
}

// AwaitCRDs waits until every custom kind that has been defined is served.
func (c *Cluster) AwaitCRDs() {
	c.t.Helper()
	for _, crd := range c.List("apiextensions.k8s.io/v1", "CustomResourceDefinition") {
		versions, _ := crd.Field("spec", "versions").([]any)
		first, _ := versions[0].(map[string]any)
		resource := schema.GroupVersionResource{Group: crd.Text("spec", "group"), Version: fixture.Object(first).Text("name"), Resource: crd.Text("spec", "names", "plural")}
		c.Await(crd.Name(), func() bool {
			_, err := c.Dynamic.Resource(resource).List(context.Background(), metav1.ListOptions{})
			return err == nil
		})
	}
}

// InstallCRDs adds the namespaced custom kinds that the plugins read.
func (c *Cluster) InstallCRDs() {
	c.t.Helper()
	for kind, definition := range customKinds {
		c.InstallCRD(definition.apiVersion, kind, definition.resource, "Namespaced")
	}
	c.AwaitCRDs()
}

// InstallCalico adds the kinds of Calico's IPAM.
func (c *Cluster) InstallCalico() {
	c.t.Helper()
	for _, kind := range []string{"IPAMBlock", "IPAMHandle", "BlockAffinity", "IPPool", "IPAMConfig", "ClusterInformation", "KubeControllersConfiguration"} {
		resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(fixture.CalicoAPI, kind))
		c.InstallCRD(fixture.CalicoAPI, kind, resource.Resource, "Cluster")
	}
	c.AwaitCRDs()
}

// InstallCRD adds a schemaless stand-in. Where the folder in SAFETY_CRDS has the vendor's own, as GROUP_PLURAL.yaml, it adds that.
func (c *Cluster) InstallCRD(apiVersion, kind, resource, scope string) {
	group, version, _ := strings.Cut(apiVersion, "/")
	if manifest, err := os.ReadFile(filepath.Join(os.Getenv("SAFETY_CRDS"), group+"_"+resource+".yaml")); err == nil {
		var crd fixture.Object
		c.must(yaml.Unmarshal(manifest, &crd))
		c.t.Logf("using the vendor's %s", c.Create(crd.With("status: null")).Name())
		return
	}
	c.Create(newCRD(resource+"."+group).With(`spec: {group: %q, scope: %s, names: {kind: %s, plural: %s},
		versions: [{name: %s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}`,
		group, scope, kind, resource, version))
}
