package e2e

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// everyOption turns on all that the chart has. Several values are strings that YAML would read as something else.
const everyOption = `
image: {repository: "registry.test:5000/kubectl-safety", tag: "1.10", pullPolicy: Always, pullSecrets: ["123"]}
clusterName: "prod: #1"
kubelets: {ca: "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"}
rbac: {podLogs: true, podProxy: true}
ignoreFile: "ignore:\n  - {id: '12345678', reason: '{{ It is known. }}'}\n"
extraArgs: [--skip, istio]
recordings: {enabled: true, limitMiB: 1000000}
podMonitor: {enabled: true, labels: {release: "true"}}
prometheusRule: {enabled: true, labels: {release: "1"}}
dashboard: {enabled: true, labels: {team: "no"}, annotations: {grafana_folder: "2030"}, namespace: default}
networkPolicy: {enabled: true, scrapers: [{namespaceSelector: {matchLabels: {team: "on"}}}]}
policies: {enabled: true, action: deny, exemptUsers: ["system:serviceaccount:velero:*"], exemptNamespaces: ["ci-*"]}
replicas: 3
tolerationSeconds: 0
podLabels: {team: "0755", app.kubernetes.io/name: other}
podAnnotations: {note: "null"}
priorityClassName: system-cluster-critical
affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: stable, operator: Exists}]}}]}}
tolerations: [{key: dedicated, operator: Exists}]
`

// helm runs a line of shell in which $CHART is the chart's folder.
func (u user) helm(code int, args string) result {
	u.t.Helper()
	return u.shell(code, fmt.Sprintf("CHART=%q; helm %s", inRepository(u.t, chartFolder), args))
}

// objects parses a stream of manifests, and keeps those whose kind has this prefix.
func (r result) objects(kind string) []fx.Object {
	r.t.Helper()
	var all []fx.Object
	for document := range strings.SplitSeq(r.stdout, "\n---\n") {
		var object fx.Object
		must(r.t, yaml.Unmarshal([]byte(document+"\n"), &object))
		if object != nil && strings.HasPrefix(object.Text("kind"), kind) {
			all = append(all, object)
		}
	}
	return all
}

func TestTheChartPassesLint(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("every.yaml", everyOption)
	u.helm(0, "lint --strict $CHART")
	u.helm(0, "lint --strict $CHART --values every.yaml --kube-version 1.34.0")
}

func TestTheChartGrantsWhatItsFlagsNeed(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	rules := func(r result) []string {
		var all []string
		for _, role := range r.objects("ClusterRole") {
			if role["rules"] != nil {
				all = append(all, fx.JSON(role["rules"]))
			}
		}
		return slices.Sorted(slices.Values(all))
	}
	for _, c := range []struct{ values, roles, flags string }{
		{"{}", "--events --kubelet-access direct", "--kubelet-access=direct --events"},
		{"{events: false, kubelets: {access: off}}", "", "--kubelets=off"},
		{"{events: false, kubelets: {access: 'off'}}", "", "--kubelets=off"},
		{"{kubelets: {access: proxy, insecureTLS: true}}", "--events --kubelets", "--kubelet-access=proxy --events"},
		{
			"{events: false, clusterName: 'a: b', rbac: {podLogs: true}, kubelets: {insecureTLS: true}}",
			"--pod-logs --kubelet-access direct", "--cluster-label=a: b --kubelet-access=direct --kubelet-insecure-tls",
		},
		{
			"{events: false, rbac: {podProxy: true}, kubelets: {ca: '-----BEGIN CERTIFICATE-----'}, extraArgs: [--skip=istio]}",
			"--pod-proxy --kubelet-access direct", "--kubelet-access=direct --kubelet-ca=/etc/kubectl-safety/kubelet-ca.pem --skip=istio",
		},
	} {
		rendered := u.piping(c.values).helm(0, "template $CHART --values -")
		if got, want := rules(rendered), rules(u.shell(0, "kubectl-safety rbac --watch "+c.roles)); !slices.Equal(got, want) {
			t.Errorf("%s grants\n%s\nand not\n%s", c.values, got, want)
		}
		containers := rendered.objects("Deployment")[0].Field("spec", "template", "spec", "containers").([]any)
		args := fmt.Sprint(containers[0].(map[string]any)["args"])
		if want := "[watch --output=wide --listen=:9090 " + c.flags + "]"; args != want {
			t.Errorf("%s gives %s, want %s", c.values, args, want)
		}
	}
}

func TestTheChartsPoliciesAreThoseOfTheProgram(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	specs := func(r result) []string {
		var all []string
		for _, object := range r.objects("ValidatingAdmissionPolicy") {
			all = append(all, strings.ReplaceAll(object.Name()+fx.JSON(object["spec"]), ".one.default", ""))
		}
		return slices.Sorted(slices.Values(all))
	}
	for values, flags := range map[string]string{
		``:                         ``,
		`exemptNamespaces: [ci-*]`: `--exempt-namespace 'ci-*'`,
		`action: deny, exemptUsers: ['a.b+c@*', 'CORP\ann'], exemptNamespaces: [a, b]`: `--action deny --exempt-user 'a.b+c@*,CORP\ann' --exempt-namespace a,b`,
	} {
		got := specs(u.piping("policies: {enabled: true, "+values+"}").helm(0, "template one $CHART --values -"))
		want := specs(u.shell(0, "kubectl-safety policy "+flags))
		if len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("{%s} gives\n%s\nand not\n%s", values, got, want)
		}
	}
	u.helm(1, "template $CHART --set policies.enabled=true --kube-version 1.29.4").says("needs Kubernetes 1.30")
}

func TestTheChartCarriesTheAlertsAndTheDashboard(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	rendered := u.piping(everyOption).helm(0, "template $CHART -n kubectl-safety --values -")
	file := func(name string) string { return read(t, inRepository(t, chartFolder+"/files/"+name)) }

	var groups []any
	for _, name := range []string{"alerts.yaml", "kubelet-alerts.yaml"} {
		var rules struct{ Groups []any }
		must(t, yaml.Unmarshal([]byte(file(name)), &rules))
		groups = append(groups, rules.Groups...)
	}
	rule := rendered.objects("PrometheusRule")[0]
	if !reflect.DeepEqual(rule.Field("spec", "groups"), groups) || rule.Text("metadata", "labels", "release") != "1" {
		t.Errorf("the PrometheusRule is %s", fx.JSON(rule))
	}
	monitor := rendered.objects("PodMonitor")[0]
	endpoints := fx.JSON(monitor.Field("spec", "podMetricsEndpoints"))
	if endpoints != `[{"honorLabels":true,"interval":"15s","port":"metrics"}]` || monitor.Text("metadata", "labels", "release") != "true" {
		t.Errorf("the PodMonitor is %s", fx.JSON(monitor))
	}
	if !slices.ContainsFunc(rendered.objects("ConfigMap"), func(o fx.Object) bool {
		return o.Text("metadata", "labels", "grafana_dashboard") == "1" && o.Text("data", "kubectl-safety.json") == file("dashboard.json")
	}) {
		t.Error("no ConfigMap has the dashboard and the sidecar's label")
	}
	u.helm(0, "template $CHART -n elsewhere --set prometheusRule.enabled=true").
		says("kubectl logs --namespace elsewhere").neverSays("--namespace kubectl-safety")
}

func TestTheChartReplacesThePodsWhenAFileChanges(t *testing.T) {
	t.Parallel()
	u, seen := newUser(t), map[string]bool{}
	for _, values := range []string{
		"{ignoreFile: 'ignore: [] # a', kubelets: {ca: '-----BEGIN CERTIFICATE----- a'}}",
		"{ignoreFile: 'ignore: [] # b', kubelets: {ca: '-----BEGIN CERTIFICATE----- a'}}",
		"{ignoreFile: 'ignore: [] # a', kubelets: {ca: '-----BEGIN CERTIFICATE----- b'}}",
	} {
		deployment := u.piping(values).helm(0, "template $CHART --values -").objects("Deployment")[0]
		template := fx.JSON(deployment.Field("spec", "template"))
		if seen[template] {
			t.Errorf("%s leaves the pods as they are", values)
		}
		seen[template] = true
	}
}

func TestTheChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for value, named := range map[string]string{
		"replicaCount=2":                 "replicaCount",
		"kubelets.acess=proxy":           "acess",
		"rbac.repair=true":               "repair",
		"kubelets.access=auto":           "/kubelets/access",
		"kubelets.access=null":           "access",
		"kubelets.ca=ca.pem":             "/kubelets/ca",
		"ignoreFile=ignore.yaml":         "/ignoreFile",
		"events=no":                      "/events",
		"image.repository=safety:v1":     "/image/repository",
		"policies.exemptNamespaces={CI}": "/policies/exemptNamespaces/0",
	} {
		u.helm(1, "template $CHART --set '"+value+"'").says("schema", named)
	}
	u.helm(1, "template $CHART --set 'kubelets.ca=-----BEGIN CERTIFICATE-----,kubelets.insecureTLS=true'").says("Remove one of them")
}
