package testcluster

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

const healthGate = "safety.test/healthy"

// Sicken makes a gated Writer unready.
func (c Container) Sicken() error { return c.Write("/sick", "yes") }

// Sick reports whether Sicken was called.
func (c Container) Sick() bool { return c.Read("/sick") != "" }

// ReportHealth keeps each gated Writer Ready unless it is sick, until the test ends. It stands in
// for an exec probe, which a runtime without cgroups cannot run.
func (c *Cluster) ReportHealth() {
	reported := map[string]string{}
	c.Every(time.Second, func() {
		for _, container := range c.Containers() {
			status := "True"
			if container.Sick() {
				status = "False"
			}
			if reported[container.UID] == status {
				continue
			}
			pod := c.Find("v1", "Pod", container.Namespace+"/"+container.Name)
			if pod.UID() != container.UID || pod.Field("spec", "readinessGates") == nil || c.setGate(pod, status) == nil {
				reported[container.UID] = status
			}
		}
	})
}

func (c *Cluster) setGate(pod fixture.Object, status string) error {
	patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": %q, "status": %q}]}}`, healthGate, status)
	_, err := c.Resource(pod).Patch(context.Background(), pod.Name(), types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
