package drain

import (
	"fmt"
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestTheLackOfANodeProvesNothingWhereNodesAreMade(t *testing.T) {
	full := fx.Node("node-2").With("spec: {taints: [{key: gpu, effect: NoSchedule}]}")
	karpenter := fx.Node("node-1").Label("karpenter.sh/nodepool", "default")
	web := fx.Pod("web-0", "node-1").Label("app", "web")
	// alone gives a pod no node to move to.
	alone := func(pod fx.Object, more ...fx.Object) rt.Objects {
		set := fx.Workload("StatefulSet", "web", 1, pod)
		return append(rt.Objects{full, set, pod.OwnedBy(set)}, more...)
	}
	terms := func(key, value string) string {
		return fmt.Sprintf("{nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}", key, value)
	}
	stored := func(source, key, value string) rt.Objects {
		claim := fx.Claim("data", "pv-1")
		pv := fx.Volume("pv-1", source).BoundTo(claim).With("spec: {nodeAffinity: {required: %s}}", terms(key, value))
		return alone(web.Using("data"), karpenter.Label(key, value), claim, pv)
	}
	requiring := func(selector string) fx.Object {
		return web.With("spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: %s}}}", selector)
	}
	running := func(image string) fx.Object {
		return fx.Pod("kube-system/scaler", "node-2").With("spec: {containers: [{name: app, image: %q}]}", image)
	}
	apart := web.With("spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}}")
	pair := fx.Workload("StatefulSet", "web", 2, apart)
	second := apart.With("metadata: {name: web-1, uid: web-1}").OwnedBy(pair)
	pinned := fx.Workload("StatefulSet", "web", 1, web).With("spec: {template: {spec: {nodeName: node-1}}}")
	waits, stuck := []string{"info? drain.cannot-move default/web-0"}, []string{"warning drain.cannot-move default/web-0"}
	excluding := func(key, test string) fx.Object {
		return requiring(fmt.Sprintf("{nodeSelectorTerms: [{matchExpressions: [{key: %s, %s}]}]}", key, test))
	}
	const nodeGroup, computeType = "eks.amazonaws.com/nodegroup", "eks.amazonaws.com/compute-type"
	inGroup := web.With("spec: {nodeSelector: {%s: system}}", nodeGroup)
	autoMode := karpenter.Label(computeType, "auto")
	autoscaler := running("registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.0")
	controller := running("controller").Label("app.kubernetes.io/name", "karpenter")
	// evicted puts a provisioner's pod on the drained node.
	evicted := func(pod fx.Object, more ...fx.Object) rt.Objects {
		pod = pod.With("spec: {nodeName: node-1}")
		set := fx.Workload("ReplicaSet", "kube-system/scaler", 2, pod)
		return alone(web, append(more, set, pod.OwnedBy(set))...)
	}
	bothWait := append([]string{"info? drain.cannot-move kube-system/scaler"}, waits...)
	bothStuck := append([]string{"warning drain.cannot-move kube-system/scaler"}, stuck...)

	drainNode1(t, map[string]rt.Case{
		"Karpenter":               {Objects: alone(web, karpenter), Want: waits, Says: "Karpenter"},
		"Karpenter, from zero":    {Objects: alone(web, running("controller").Label("app.kubernetes.io/name", "karpenter")), Want: waits},
		"EKS Auto Mode":           {Objects: alone(web, fx.Node("node-1").Label("eks.amazonaws.com/compute-type", "auto")), Want: waits, Says: "Auto Mode"},
		"Fargate":                 {Objects: alone(web, fx.Node("node-1").Label("eks.amazonaws.com/compute-type", "fargate")), Want: waits, Says: "Fargate"},
		"Autopilot":               {Objects: alone(web, fx.Node("gk3-shop-pool-1-x").With("spec: {unschedulable: true}")), Want: waits, Says: "Autopilot"},
		"the autoscaler's pod":    {Objects: alone(web, running("registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.0")), Want: waits},
		"a cloud's autoscaler":    {Objects: alone(web, fx.New("v1", "ConfigMap", "kube-system/cluster-autoscaler-status")), Want: waits},
		"another scheduler":       {Objects: alone(web.With("spec: {schedulerName: volcano}")), Want: waits, Says: "volcano"},
		"a zonal disk":            {Objects: stored(fx.CSI("vol-1"), "topology.kubernetes.io/zone", "a"), Want: waits},
		"a pool of nodes":         {Objects: alone(requiring(terms("karpenter.sh/nodepool", "default")), karpenter), Want: waits},
		"the next member too":     {Objects: rt.Objects{full, karpenter, pair, apart.OwnedBy(pair), second}, Want: append(waits, "info? drain.cannot-move default/web-1")},
		"one spare node, for two": {Objects: rt.Objects{karpenter, pair, apart.OwnedBy(pair), second}, Want: []string{"info? drain.cannot-move default/web-1"}},
		"data stays behind":       {Objects: alone(web.Mounting("hostPath: {path: /srv/db}"), karpenter), Want: append(waits, "warning drain.local-data default/web-0")},

		"a group that the autoscaler grows": {Objects: alone(inGroup, karpenter, autoscaler), Want: waits, Says: "autoscaler"},
		"a NodePool with a group's label":   {Objects: alone(inGroup, karpenter.Label(nodeGroup, "system")), Want: waits},
		"it avoids a node group":            {Objects: alone(excluding(nodeGroup, "operator: DoesNotExist"), karpenter), Want: waits},
		"it avoids one NodePool":            {Objects: alone(excluding("karpenter.sh/nodepool", "operator: NotIn, values: [default]"), karpenter), Want: waits},
		"it asks for Auto Mode":             {Objects: alone(requiring(terms(computeType, "auto")), autoMode), Want: waits},
		"one of two terms will do": {
			Objects: alone(requiring("{nodeSelectorTerms: [{matchExpressions: [{key: "+nodeGroup+", operator: Exists}]}, {matchExpressions: [{key: size, operator: Exists}]}]}"), karpenter),
			Want:    waits,
		},
		"the autoscaler moves":                 {Objects: evicted(autoscaler.With("spec: {tolerations: [{key: gpu, operator: Exists}]}")), Want: waits},
		"the autoscaler has a standby":         {Objects: evicted(autoscaler, autoscaler.With("metadata: {name: standby, uid: standby}")), Want: bothWait},
		"Karpenter runs on Fargate":            {Objects: evicted(controller, fx.Node("node-1").Label(computeType, "fargate")), Want: bothWait},
		"the autoscaler brings Karpenter back": {Objects: evicted(controller, fx.New("v1", "ConfigMap", "kube-system/cluster-autoscaler-status")), Want: bothWait},

		"it avoids Karpenter's nodes": {Objects: alone(excluding("karpenter.sh/nodepool", "operator: DoesNotExist"), controller, full.Label("karpenter.sh/nodepool", "gpu")), Want: stuck, Says: "Karpenter provisions no node"},
		"it avoids Auto Mode":         {Objects: alone(excluding(computeType, "operator: NotIn, values: [auto]"), autoMode), Want: stuck},
		"a managed node group":        {Objects: alone(inGroup, karpenter), Want: stuck},
		"a group beside Auto Mode":    {Objects: alone(inGroup, autoMode), Want: stuck},
		"the control plane":           {Objects: alone(excluding("node-role.kubernetes.io/control-plane", "operator: Exists"), autoscaler), Want: stuck},
		"the autoscaler is evicted":   {Objects: evicted(autoscaler, fx.New("v1", "ConfigMap", "kube-system/cluster-autoscaler-status")), Want: bothStuck, Says: "no running pod"},
		"Karpenter is evicted":        {Objects: evicted(controller, karpenter), Want: bothStuck},
		"each waits for the other":    {Objects: evicted(autoscaler.Label("app.kubernetes.io/name", "karpenter")), Want: bothStuck},
		"Karpenter crashes":           {Objects: alone(web, karpenter, controller.CrashLooping()), Want: stuck},

		"the default scheduler":   {Objects: alone(web.With("spec: {schedulerName: default-scheduler}")), Want: stuck},
		"Fargate, for other pods": {Objects: alone(web, full.Label("eks.amazonaws.com/compute-type", "fargate")), Want: stuck},
		"the autoscaler of DNS":   {Objects: alone(web, running("registry.k8s.io/cpa/cluster-proportional-autoscaler:v1.9.0")), Want: stuck},
		"a nodeName":              {Objects: alone(web, karpenter, pinned), Want: stuck},
		"a hostname selector":     {Objects: alone(web.With("spec: {schedulerName: volcano, nodeSelector: {kubernetes.io/hostname: node-1}}")), Want: stuck},
		"a hostname affinity":     {Objects: alone(requiring(terms("kubernetes.io/hostname", "node-1")), karpenter), Want: stuck},
		"an affinity by name":     {Objects: alone(requiring("{nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [node-1]}]}]}"), karpenter), Want: stuck},
		"a local PV":              {Objects: stored("local: {path: /mnt/a}", "disks", "fast"), Want: stuck},
		"a node-local CSI driver": {Objects: stored(fx.CSI("vol-1"), "openebs.io/nodeid", "x1"), Want: stuck},
	})
}
