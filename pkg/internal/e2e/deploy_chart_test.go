package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// shop is a chart that random edits are made to. It knows nothing of what they lead to.
type shop struct {
	namespace string
	claims    []shopClaim
	web       string
	// mounted is the PVC of the web pod, or "".
	mounted string
	// set is the StatefulSet's name, or "" if there is none. Its other fields are omitted where they are "".
	set, replicas, whenScaled, whenDeleted, firstOrdinal, setPolicy string
	// owner is a ConfigMap and annex a Namespace. Each holds a PVC that is not in the chart.
	owner, annex bool
}

type shopClaim struct{ name, file, policy, annotation string }

const policyLabel = "example.test/policy"

func oneOf(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

func drawShop(random *rand.Rand, namespace string) shop {
	s := shop{namespace: namespace, web: "web", mounted: oneOf(random, "", "files"), set: "db", owner: true, annex: random.IntN(4) == 0}
	for _, name := range []string{"files", "cache", "logs"} {
		claim := shopClaim{name: name, file: name, policy: oneOf(random, "Delete", "Delete", "Retain"), annotation: oneOf(random, "", "", "", keepAnnotation)}
		s.claims = append(s.claims, claim)
	}
	s.replicas, s.setPolicy = oneOf(random, "", "1", "2", "3", "3"), oneOf(random, "Delete", "Delete", "Delete", "Retain")
	s.whenScaled, s.whenDeleted = oneOf(random, "", "Retain", "Delete", "Delete", "Delete"), oneOf(random, "", "Retain", "Delete")
	s.firstOrdinal = oneOf(random, "", "", "", "1")
	return s
}

const keepAnnotation = "helm.sh/resource-policy: keep"

// edited returns the chart after one edit, and the edit's name.
func (s shop) edited(random *rand.Rand) (shop, string) {
	s.claims = slices.Clone(s.claims)
	i := random.IntN(len(s.claims))
	claim := &s.claims[i]
	edits := []struct {
		name string
		make func()
	}{
		{"rename a PVC", func() {
			if claim.name += "2"; s.mounted+"2" == claim.name {
				s.mounted = claim.name
			}
		}},
		{"remove a PVC", func() {
			if s.mounted == claim.name {
				s.mounted = ""
			}
			s.claims = slices.Delete(s.claims, i, i+1)
		}},
		{"move a PVC to another file", func() { claim.file += "-moved" }},
		{"add or drop keep", func() { claim.annotation = oneOf(random, "", keepAnnotation) }},
		{"make a PVC a hook", func() {
			// Helm would wait for ever for a PVC that a pod holds.
			if claim.name != "files" {
				claim.annotation = "helm.sh/hook: " + oneOf(random, "pre-upgrade", "pre-install", "test")
			}
		}},
		{"rename the Deployment", func() { s.web += "2" }},
		{"set replicas", func() { s.replicas = oneOf(random, "0", "1", "2", "3") }},
		{"set replicas", func() { s.replicas = oneOf(random, "1", "2") }},
		{"drop replicas", func() { s.replicas = "" }},
		{"scale down and change whenScaled", func() { s.replicas, s.whenScaled = "1", oneOf(random, "", "Retain", "Delete") }},
		{"change whenDeleted", func() { s.whenDeleted = oneOf(random, "", "Retain", "Delete") }},
		{"change the ordinals", func() { s.firstOrdinal = oneOf(random, "", "1") }},
		{"rename the StatefulSet", func() { s.set = "store" }},
		{"remove the StatefulSet", func() { s.set = "" }},
		{"remove the owner", func() { s.owner = false }},
		{"remove the namespace", func() { s.annex = false }},
	}
	edit := edits[random.IntN(len(edits))]
	edit.make()
	return s, edit.name
}

func (s shop) annexName() string { return s.namespace + "-annex" }

func (s shop) chart() files {
	head := func(apiVersion, kind, name, more string) string {
		return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, labels: {shop: %s%s}}\n", apiVersion, kind, name, s.namespace, more)
	}
	pods := func(name, volumes, mounts string) string {
		return fmt.Sprintf("  selector: {matchLabels: {app: %s}}\n  template:\n    metadata: {labels: {app: %[1]s}}\n"+
			"    spec: {volumes: [%s], containers: [{name: app, image: %q, volumeMounts: [%s]}]}\n", name, volumes, fx.Image, mounts)
	}
	const mount, claimSpec = "{name: data, mountPath: /data}", "spec: {accessModes: [ReadWriteOnce], storageClassName: stand-in, resources: {requests: {storage: 1Gi}}}"
	chart := files{"Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n"}
	template := pods(s.web, "", "")
	if s.mounted != "" {
		template = pods(s.web, "{name: data, persistentVolumeClaim: {claimName: "+s.mounted+"}}", mount)
	}
	chart["templates/web.yaml"] = head("apps/v1", "Deployment", s.web, "") + "spec:\n  strategy: {type: Recreate}\n" + template
	for _, claim := range s.claims {
		more := fmt.Sprintf(", %s: %s}, annotations: {%s", policyLabel, claim.policy, claim.annotation)
		chart["templates/"+claim.file+".yaml"] = head("v1", "PersistentVolumeClaim", claim.name, more) + claimSpec + "\n"
	}
	if s.owner {
		chart["templates/owner.yaml"] = head("v1", "ConfigMap", "owner", "")
	}
	if s.annex {
		chart["templates/annex.yaml"] = head("v1", "Namespace", s.annexName(), "")
	}
	if s.set != "" {
		chart["templates/set.yaml"] = head("apps/v1", "StatefulSet", s.set, "") + "spec:\n  serviceName: db\n  podManagementPolicy: Parallel\n" + pods(s.set, "", mount) +
			fmt.Sprintf("  volumeClaimTemplates: [{metadata: {name: data, labels: {%s: %s}}, %s}]\n", policyLabel, s.setPolicy, claimSpec) +
			optional("  replicas: %s\n", s.replicas) + optional("  ordinals: {start: %s}\n", s.firstOrdinal) +
			optional("  persistentVolumeClaimRetentionPolicy: {%s}\n", optional("whenScaled: %s, ", s.whenScaled)+optional("whenDeleted: %s", s.whenDeleted))
	}
	return chart
}

func optional(format, value string) string {
	if value == "" {
		return ""
	}
	return fmt.Sprintf(format, value)
}
