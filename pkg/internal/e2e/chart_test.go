package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// restrictedNamespace makes a namespace that refuses, and warns of, whatever breaks the restricted Pod Security profile.
func (w *world) restrictedNamespace(name string) {
	w.Create(fx.New("v1", "Namespace", name).With(`metadata: {labels: {
		pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}}`))
}

// replicas lists the pods of a release that are Ready and are not being deleted.
func (w *world) replicas(namespace, release string) []fx.Object {
	return slices.DeleteFunc(w.List("v1", "Pod", "metadata.namespace="+namespace), func(pod fx.Object) bool {
		return pod.Text("metadata", "labels", "app.kubernetes.io/instance") != release ||
			!testcluster.Ready(pod) || pod.Field("metadata", "deletionTimestamp") != nil
	})
}

// awaitReplicasOn takes the nodes in order, one for each replica.
func (w *world) awaitReplicasOn(namespace, release string, want ...string) {
	w.t.Helper()
	w.Await("replicas on "+strings.Join(want, " and "), func() bool {
		var nodes []string
		for _, pod := range w.replicas(namespace, release) {
			nodes = append(nodes, pod.Text("spec", "nodeName"))
		}
		slices.Sort(nodes)
		return slices.Equal(nodes, want)
	})
}

// quietly fails if the API server had a warning for helm, or helm for us.
func (r result) quietly() result {
	r.t.Helper()
	if r.stderr != "" {
		r.t.Errorf("it warns:\n%s", r)
	}
	return r
}

func TestTheChartFromInstallToUninstall(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testcluster.Start(t, testcluster.Options{Controllers: true, ServiceAccounts: true}))
	addNode := func(name string) {
		w.Simulate(fx.Node(name).With("metadata: {labels: {kubernetes.io/os: linux, kubernetes.io/hostname: %s}}", name))
		w.Await(name+" to take pods", func() bool { return w.Find("v1", "Node", name).Field("spec", "taints") == nil })
	}
	addNode("node-1")
	w.restrictedNamespace("one")
	w.restrictedNamespace("two")
	w.InstallCRD("monitoring.coreos.com/v1", "PodMonitor", "podmonitors", "Namespaced")
	w.InstallCRD("monitoring.coreos.com/v1", "PrometheusRule", "prometheusrules", "Namespaced")
	w.AwaitCRDs()

	// One node is enough to install and to upgrade.
	w.helm(0, "install safety $CHART -n one --wait").quietly().says("self-signed", "before 1.33")
	w.helm(0, "upgrade safety $CHART -n one --wait --set clusterName=prod").quietly()
	w.awaitReplicasOn("one", "safety", "node-1", "node-1")
	w.holdsNothingThatIsRoot("system:serviceaccount:one:safety-kubectl-safety")

	// A rollout spreads the replicas once it can, and nothing keeps them from leaving a node.
	addNode("node-2")
	w.helm(0, "upgrade safety $CHART -n one --wait --set clusterName=staging").quietly()
	w.awaitReplicasOn("one", "safety", "node-1", "node-2")
	w.shell(0, "kubectl drain node-1 --timeout=2m")
	w.awaitReplicasOn("one", "safety", "node-2", "node-2")
	w.shell(0, "kubectl uncordon node-1")

	// Two releases of one name, with every option, share no object. Helm would refuse the second.
	w.write("every.yaml", everyOption)
	kinds := "serviceaccounts,configmaps,deployments,pods,networkpolicies,podmonitors,prometheusrules,clusterroles,clusterrolebindings"
	options := "--values every.yaml"
	if strings.Contains(w.shell(0, "kubectl api-resources -o name").stdout, "validatingadmissionpolicies") {
		kinds += ",validatingadmissionpolicies,validatingadmissionpolicybindings"
	} else {
		options += " --set policies.enabled=false"
	}
	w.helm(0, "upgrade safety $CHART -n one --wait "+options).quietly()
	w.helm(0, "install safety $CHART -n two --wait "+options).quietly()

	left := func() string {
		return w.shell(0, "kubectl get -A -o name -l app.kubernetes.io/name=kubectl-safety "+kinds).stdout
	}
	w.helm(0, "uninstall safety -n one")
	if objects := left(); strings.Contains(objects, ".safety.one") || !strings.Contains(objects, "/kubectl-safety-watch.safety.two") {
		t.Errorf("after one release was uninstalled, there are:\n%s", objects)
	}
	w.helm(0, "uninstall safety -n two")
	w.Await("the last object to go", func() bool { return left() == "" })
}

func (w *world) holdsNothingThatIsRoot(account string) {
	w.t.Helper()
	canI := "kubectl auth can-i -A --as " + account + " "
	for _, request := range []string{"watch pods", "create events", "get nodes --subresource=pods", "get nodes --subresource=metrics"} {
		w.shell(0, canI+request).says("yes")
	}
	for _, request := range []string{
		"get nodes --subresource=proxy", "create pods --subresource=exec", "get pods --subresource=exec",
		"get pods --subresource=proxy", "get pods --subresource=log", "get secrets", "list secrets", "create pods", "patch nodes",
	} {
		if answer := w.shell(1, canI+request); strings.TrimSpace(answer.stdout) != "no" {
			w.t.Errorf("want no:\n%s", answer)
		}
	}
	// Everyone may create the reviews with which they ask about themselves.
	for line := range strings.Lines(w.shell(0, "kubectl auth can-i --list --no-headers --as "+account).stdout) {
		resource, verbs := strings.Fields(line)[0], line[strings.LastIndex(line, "[")+1:]
		for verb := range strings.FieldsSeq(strings.Trim(verbs, "] \n")) {
			reads := slices.Contains([]string{"get", "list", "watch"}, verb)
			if !reads && resource != "events" && !strings.HasPrefix(resource, "selfsubject") {
				w.t.Errorf("it may %s %s", verb, resource)
			}
		}
	}
}

func TestTheChartPassesOurOwnGate(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for _, values := range []string{"{}", everyOption} {
		rendered := u.piping(values).helm(0, "template $CHART --values -")
		u.piping(rendered.stdout).run(0, "preflight", "--offline", "-f", "-", "-o", "json").finds()
	}
}
