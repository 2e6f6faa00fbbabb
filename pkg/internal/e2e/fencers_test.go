package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

const remediationTaint = "{key: remediation.medik8s.io/fence-agents-remediation, effect: NoSchedule}"

func (w *world) isFenced(node fx.Object) bool {
	return strings.Contains(fx.JSON(w.Get(node)["spec"]), "out-of-service")
}

func TestAFenceTakesOneQuestionThatShowsWhatIsKnown(t *testing.T) {
	w := simulated(t)
	node := w.kubelets[0].Node
	w.InstallCRD("metal3.io/v1alpha1", "BareMetalHost", "baremetalhosts", "Namespaced")
	w.AwaitCRDs()
	w.Create(fx.New("metal3.io/v1alpha1", "BareMetalHost", "default/rack-4").With("spec: {online: false}, status: {poweredOn: false}"))
	w.plantStranded(fx.Pod("db-0", "node-1"))
	w.Patch(node, "spec: {providerID: 'metal3://default/rack-4/machine', taints: [{key: node.cloudprovider.kubernetes.io/shutdown, effect: NoSchedule}]}")
	w.collectFencedPods()

	declined := w.converse(1, []string{"repair"}, typing(""))
	question, _, _ := strings.Cut(flat(declined.stdout), "Type yes")
	if !strings.Contains(question, "The cloud provider reports that the machine is shut down") || !strings.Contains(question, "default/rack-4 is powered off") {
		t.Errorf("the question does not show what is known:\n%s", declined)
	}
	w.wroteNothing()

	// One answer is to the power-off, and one to the plan.
	w.converse(0, []string{"repair"}, typing("yes"), typing("yes"))
	if !w.isFenced(node) {
		t.Error("the node is not fenced")
	}
}

func TestAnotherOperatorBeginsToFenceWhileWeAreAboutTo(t *testing.T) {
	w := simulated(t)
	node := w.kubelets[0].Node
	w.plantStranded(fx.Pod("db-0", "node-1"))
	fence := []string{"repair", "--yes", "--powered-off", "node-1", "--fence"}

	w.before(request("PATCH nodes/node-1"), func() { w.Patch(node, "spec: {taints: [%s]}", remediationTaint) })
	w.run(1, fence...).says("Fence Agents Remediation")
	if w.isFenced(node) {
		t.Error("the node was fenced")
	}
	w.writes()
	w.run(1, fence...).says("the node is not fenced, because Fence Agents Remediation is fencing it")
	w.wroteNothing()
}

func TestAnotherOperatorTakesOverAFenceThatWeAreAboutToRemove(t *testing.T) {
	w := simulated(t)
	node := w.kubelets[0].Node
	outOfService := fmt.Sprintf("{key: node.kubernetes.io/out-of-service, value: nodeshutdown, effect: NoExecute, timeAdded: %q}", fx.Ago(time.Hour))
	w.Patch(node, "spec: {taints: [%s]}", outOfService)

	w.before(request("PATCH nodes/node-1"), func() { w.Patch(node, "spec: {taints: [%s, %s]}", outOfService, remediationTaint) })
	w.try("repair", "--yes", "--rebooted", "node-1").says("Fence Agents Remediation")
	if !w.isFenced(node) {
		t.Error("the fence was removed")
	}
}

func TestNoRoleReadsTheParametersOfAFenceAgent(t *testing.T) {
	w := simulated(t)
	const apiVersion = "fence-agents-remediation.medik8s.io/v1alpha1"
	w.InstallCRD(apiVersion, "FenceAgentsRemediation", "fenceagentsremediations", "Namespaced")
	w.AwaitCRDs()
	w.plantStranded(fx.Pod("db-0", "node-1"))
	w.Patch(w.kubelets[0].Node, "spec: {taints: [%s]}", remediationTaint)
	w.Create(fx.New(apiVersion, "FenceAgentsRemediation", "default/node-1").With(`spec: {sharedparameters: {--password: hunter2}},
		status: {conditions: [{type: FenceAgentActionSucceeded, status: 'False', reason: FenceAgentFailed, lastTransitionTime: %q}]}`, fx.Ago(0)))

	w.run(1, "scan", "-o", "json").says("Fence Agents Remediation is fencing", `"complete": true`).neverSays("FenceAgentFailed")
	w.run(0, "rbac", "--kubelets", "--repair").neverSays("fenceagentsremediations")

	w.admin.run(1, "scan", "-o", "wide").says("did not succeed (FenceAgentFailed)")
	w.admin.run(0, "snapshot", "incident.json.gz")
	w.admin.shell(0, "gunzip < incident.json.gz").says("FenceAgentFailed").neverSays("hunter2")
}

func TestAServiceThatClosesKubeletsIsNotAnsweredWithARole(t *testing.T) {
	w := simulated(t)
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.Contains(r.URL.Path, "/proxy/") {
			next.ServeHTTP(out, r)
			return
		}
		out.WriteHeader(http.StatusForbidden)
		fmt.Fprint(out, fx.JSON(fx.Object{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Forbidden", "code": http.StatusForbidden,
			"message": `nodes "node-1" is forbidden: User "admin" cannot get resource "nodes/proxy" in API group "" at the cluster scope: ` +
				`GKE Warden authz [denied by managed-namespaces-limitation]: cluster scoped resource "nodes/proxy" is managed and access is denied`}))
	})
	w.run(3, "scan").says("GKE Autopilot blocks that for every role", "--kubelets=off").neverSays("rbac")
	w.run(0, "scan", "--kubelets=off")
}
