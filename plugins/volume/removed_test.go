package volume

import (
	"slices"
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var (
	erasable  = pv.Policy("Delete")
	stateless = recreated("web", fx.Pod("web", "node-1"))
	namespace = fx.New("v1", "Namespace", "default")

	erases    = []string{"critical volume.change-loses-data default/data"}
	mayErase  = []string{"warning? volume.change-loses-data default/data"}
	onlyNotes = []string{"info volume.change-loses-data default/data"}

	application = fx.New("argoproj.io/v1alpha1", "Application", "argocd/shop").With(`metadata: {finalizers: [resources-finalizer.argocd.argoproj.io]},
		spec: {source: {path: shop}, destination: {namespace: default}, syncPolicy: {automated: {prune: true}}}`)
	kustomization = fx.New("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux-system/shop").With("spec: {path: ./shop, prune: true}")
	helmRelease   = fx.New("helm.toolkit.fluxcd.io/v2", "HelmRelease", "default/shop").
			With("spec: {chart: {spec: {chart: shop, version: 1.0.0, sourceRef: {kind: HelmRepository, name: charts}}}, values: {size: 1}}")
)

// These give an object the marks of a deploy tool.

func ofHelm(o fx.Object) fx.Object {
	return o.Annotate("meta.helm.sh/release-name", "shop").Annotate("meta.helm.sh/release-namespace", "default")
}

func ofApplySet(o fx.Object) fx.Object {
	return o.Label("applyset.kubernetes.io/part-of", "applyset-1-v1")
}

func ofArgo(o fx.Object) fx.Object { return ofApplication("shop", o) }

func ofApplication(name string, o fx.Object) fx.Object {
	group := state.Ref{APIVersion: o.Text("apiVersion")}.Identity().Group
	return o.Annotate("argocd.argoproj.io/tracking-id", name+":"+group+"/"+o.Text("kind")+":"+o.Namespace()+"/"+o.Name())
}

func ofFlux(o fx.Object) fx.Object { return ofKustomization("shop", o) }

func ofKustomization(name string, o fx.Object) fx.Object {
	return o.Label("kustomize.toolkit.fluxcd.io/name", name).Label("kustomize.toolkit.fluxcd.io/namespace", "flux-system")
}

func ofHelmRelease(o fx.Object) fx.Object {
	return ofHelm(o).Label("helm.toolkit.fluxcd.io/name", "shop").Label("helm.toolkit.fluxcd.io/namespace", "default")
}

func syncing(o fx.Object, options string) fx.Object {
	return o.Annotate("argocd.argoproj.io/sync-options", options)
}

func kept(o fx.Object) fx.Object { return o.Annotate("helm.sh/resource-policy", "keep") }

// gate runs the rules on what a change removes.
func gate(t *testing.T, cases map[string]rt.Case) {
	for name, c := range cases {
		c.Rules = []string{changeLosesData.ID, startsEmpty.ID}
		if !c.Offline {
			c.Objects = slices.Concat(rt.Objects{erasable}, c.Objects)
		}
		cases[name] = c
	}
	rt.Run(t, Plugin(), cases)
}

// leftOut is a deploy of the Deployment alone, to a cluster where a tool also has some other objects.
func leftOut(mark func(fx.Object) fx.Object, want []string, object fx.Object, besides ...fx.Object) rt.Case {
	return rt.Case{Objects: append(rt.Objects{mark(stateless), mark(object)}, besides...), Manifests: rt.Objects{stateless}, Want: want}
}

func flagged(c rt.Case, flag string) rt.Case {
	c.Flags = []string{flag}
	return c
}

func TestPrunes(t *testing.T) {
	byLabel := func(o fx.Object) fx.Object { return o.Label("app.kubernetes.io/instance", "shop") }
	listing := application.With("status: {resources: [{group: apps, kind: Deployment, namespace: default, name: web}]}")
	inventory := kustomization.With("status: {inventory: {entries: [{id: default_web_apps_Deployment}]}}")
	renamed := recreated("store", fx.Pod("web", "node-1")).Label("app.kubernetes.io/managed-by", "Helm").Label("app.kubernetes.io/instance", "shop")
	set := fx.Workload("StatefulSet", "db", 1, fx.Pod("db", ""))
	settings := fx.New("v1", "ConfigMap", "default/settings")
	gate(t, map[string]rt.Case{
		"Helm":                        leftOut(ofHelm, erases, data),
		"Helm, keep":                  leftOut(ofHelm, nil, kept(data)),
		"Helm, under Retain":          leftOut(ofHelm, onlyNotes, data, pv),
		"Helm, meant":                 leftOut(ofHelm, onlyNotes, data.Annotate(state.AllowErase, "true")),
		"Helm, not quite meant":       leftOut(ofHelm, erases, data.Annotate(state.AllowErase, "false")),
		"Helm, never bound":           leftOut(ofHelm, nil, fx.Claim("data", "")),
		"Helm, a part":                flagged(leftOut(ofHelm, nil, data), "partial"),
		"Helm, copied by an operator": leftOut(ofHelm, nil, data.OwnedBy(stateless)),
		"Helm, taken over by a set":   leftOut(ofHelm, erases, data.OwnedBy(set), set),
		"Helm, owned and in the base": {Objects: rt.Objects{ofHelm(data.OwnedBy(stateless)), stateless}, Base: rt.Objects{data}, Manifests: rt.Objects{stateless}, Want: erases},
		"Helm, all renamed":           {Objects: rt.Objects{ofHelm(data)}, Manifests: rt.Objects{renamed}, Want: erases},
		"Helm, only a ConfigMap left": {Objects: rt.Objects{ofHelm(data), ofHelm(settings)}, Manifests: rt.Objects{settings}, Want: erases},
		"Helm, another release":       {Objects: rt.Objects{ofHelm(data), ofHelm(stateless).Annotate("meta.helm.sh/release-name", "blog")}, Manifests: rt.Objects{stateless}},
		"Helm, a shared Namespace":    {Objects: rt.Objects{ofHelm(data), ofHelm(namespace), stateless}, Manifests: rt.Objects{namespace, stateless}},
		"Helm, still there":           {Objects: rt.Objects{ofHelm(data)}, Manifests: rt.Objects{data}},
		"Helm, turned into a hook":    {Objects: rt.Objects{ofHelm(data)}, Manifests: rt.Objects{data.Annotate("helm.sh/hook", "pre-install")}, Want: erases},
		"an ApplySet":                 leftOut(ofApplySet, erases, kept(data)),
		"no marks":                    {Objects: rt.Objects{data, stateless}, Manifests: rt.Objects{stateless}, Base: rt.Objects{data, stateless}},
		"no marks, --prune":           {Objects: rt.Objects{data}, Manifests: rt.Objects{stateless}, Base: rt.Objects{data}, Flags: []string{"prune"}, Want: erases},
		"a part that loses it":        {Objects: rt.Objects{ofHelm(data)}, Manifests: rt.Objects{stateless}, Base: rt.Objects{data}, Flags: []string{"partial"}, Want: erases},
		"Argo CD":                     leftOut(ofArgo, erases, data, application),
		"Argo CD, keep":               leftOut(ofArgo, erases, kept(syncing(data, "Delete=false")), application),
		"Argo CD, Prune=false":        leftOut(ofArgo, nil, syncing(data, "Validate=false, Prune=false"), application),
		"Argo CD, in lower case":      leftOut(ofArgo, erases, syncing(data, "prune=false"), application),
		"Argo CD, once Helm's":        leftOut(ofArgo, nil, ofHelm(syncing(data, "Prune=confirm")), application),
		"Argo CD, on the Application": leftOut(ofArgo, nil, data, application.With("spec: {syncPolicy: {syncOptions: [Prune=false]}}")),
		"Argo CD, synced by hand":     leftOut(ofArgo, onlyNotes, data, application.With("spec: {syncPolicy: null}")),
		"Argo CD, in another cluster": leftOut(ofArgo, mayErase, data),
		"Argo CD, a copied mark":      leftOut(ofArgo, nil, settings, application, data.Annotate("argocd.argoproj.io/tracking-id", "shop:/PersistentVolumeClaim:default/other")),
		"Argo CD, by label":           leftOut(byLabel, erases, data, application),
		"Argo CD, a chart's label":    leftOut(byLabel, nil, data, listing),
		"only a chart's label":        leftOut(byLabel, nil, data),
		"Flux":                        leftOut(ofFlux, erases, data, kustomization),
		"Flux, disabled":              leftOut(ofFlux, nil, data.Label("kustomize.toolkit.fluxcd.io/prune", "Disabled"), kustomization),
		"Flux, ignored":               leftOut(ofFlux, nil, data.Annotate("kustomize.toolkit.fluxcd.io/ssa", "Ignore"), kustomization),
		"Flux, prune: false":          leftOut(ofFlux, nil, data, kustomization.With("spec: {prune: false}")),
		"Flux, not in the inventory":  leftOut(ofFlux, nil, data, inventory),
		"a HelmRelease's chart":       leftOut(ofHelmRelease, erases, data, helmRelease),
	})
}

func TestWhatGoesWithAnObject(t *testing.T) {
	database := fx.New("db.example/v1", "Proxy", "default/main")
	definition := fx.New("apiextensions.k8s.io/v1", "CustomResourceDefinition", "proxen.db.example").
		With("spec: {group: db.example, names: {kind: Proxy, plural: proxen}}")
	owned := data.OwnedBy(database)
	twice := data.With("metadata: {ownerReferences: [{apiVersion: db.example/v1, kind: Proxy, name: main, uid: uid-main}, {apiVersion: apps/v1, kind: Deployment, name: web, uid: uid-web}]}")
	holder := recreated("holder", first)
	gate(t, map[string]rt.Case{
		"its namespace":             leftOut(ofFlux, erases, namespace, kustomization, kept(data)),
		"a namespace that is meant": leftOut(ofHelm, onlyNotes, namespace.Annotate(state.AllowErase, "true"), data),
		"another namespace":         leftOut(ofHelm, nil, fx.New("v1", "Namespace", "trial"), data),
		"its owner":                 leftOut(ofHelm, erases, database, owned),
		"a namesake of its owner":   leftOut(ofHelm, nil, database.Reborn("later"), owned),
		"one of its owners":         leftOut(ofHelm, nil, database, twice),
		"its owner's CRD":           leftOut(ofHelm, erases, definition, database, owned),
		"a CRD under Argo CD":       leftOut(ofArgo, nil, definition, database, owned, application),
		"the last pod on it":        leftOut(ofHelm, erases, holder, first.OwnedBy(holder), data.Deleted(0)),
		"a pod that stays on it":    leftOut(ofHelm, nil, holder, first, data.Deleted(0)),
		"--delete":                  {Objects: rt.Objects{owned, database}, Manifests: rt.Objects{}, Deleted: rt.Objects{database}, Want: erases, Says: "deleted with its owner"},
		"--delete of a namespace":   {Objects: rt.Objects{data}, Manifests: rt.Objects{}, Deleted: rt.Objects{namespace}, Want: erases},
		"--uninstall":               {Objects: rt.Objects{kept(ofHelm(data))}, Manifests: rt.Objects{}, Uninstalled: rt.Objects{data}, Want: erases, Says: "first deploy it with"},
		"--uninstall, stored keep":  {Objects: rt.Objects{ofHelm(data)}, Manifests: rt.Objects{}, Uninstalled: rt.Objects{kept(data)}},
	})
}

func TestDeployersThatGoOrChange(t *testing.T) {
	argoRoot, fluxRoot := application.With("metadata: {name: root, uid: root}"), kustomization.With("metadata: {name: root, uid: root}")
	// dropped is a change in which a deployer leaves its root.
	dropped := func(want []string, deployer fx.Object, others ...fx.Object) rt.Case {
		marked := ofKustomization("root", deployer)
		if deployer.Namespace() == "argocd" {
			marked = ofApplication("root", deployer)
		}
		return rt.Case{Objects: append(rt.Objects{argoRoot, fluxRoot, marked}, others...), Base: rt.Objects{deployer}, Manifests: rt.Objects{}, Want: want}
	}
	set := fx.New("argoproj.io/v1alpha1", "ApplicationSet", "argocd/all").With("spec: {generators: [{list: {elements: [{name: shop}]}}]}")
	released := rt.Objects{helmRelease, ofHelmRelease(data)}
	edited := func(patch string) rt.Objects { return rt.Objects{helmRelease.With("spec: {%s}", patch)} }
	source := fx.New("source.toolkit.fluxcd.io/v1", "OCIRepository", "default/shop").With("spec: {ref: {tag: 1.0.0}}")
	fromSource := helmRelease.With("spec: {chart: null, chartRef: {kind: OCIRepository, name: shop}}")
	values, withValues := fx.New("v1", "ConfigMap", "default/values"), helmRelease.With("spec: {valuesFrom: [{kind: ConfigMap, name: values, optional: true}]}")
	remote := application.With("spec: {destination: {name: production}}")
	member := fx.Workload("StatefulSet", "db", 0, fx.Pod("db", "")).With("spec: {volumeClaimTemplates: [{metadata: {name: data}}]}")
	gate(t, map[string]rt.Case{
		"an Application":           dropped(erases, application, ofArgo(syncing(data, "Prune=false"))),
		"without its finalizer":    dropped(nil, application.With("metadata: {finalizers: null}"), ofArgo(data)),
		"Delete=false":             dropped(nil, application, ofArgo(syncing(data, "Delete=false"))),
		"keep under Argo CD":       dropped(nil, application, ofArgo(kept(data))),
		"an ApplicationSet":        dropped(erases, set, application.OwnedBy(set), ofArgo(data)),
		"a Kustomization":          dropped(erases, kustomization, ofFlux(data)),
		"Orphan":                   dropped(nil, kustomization.With("spec: {deletionPolicy: Orphan}"), ofFlux(data)),
		"Delete without prune":     dropped(erases, kustomization.With("spec: {prune: false, deletionPolicy: Delete}"), ofFlux(data)),
		"suspended":                dropped(nil, kustomization.With("spec: {suspend: true}"), ofFlux(data)),
		"a HelmRelease below that": dropped(erases, kustomization, ofFlux(helmRelease), ofHelmRelease(data)),
		"keep under Flux":          dropped(nil, helmRelease, ofHelmRelease(kept(data))),

		"a new release name":     {Objects: released, Manifests: edited("releaseName: store"), Want: erases, Says: "from shop to store"},
		"a new target namespace": {Objects: released, Manifests: edited("targetNamespace: default"), Want: erases, Says: "to default-shop"},
		"the defaults spelt out": {Objects: released, Manifests: edited("releaseName: shop, storageNamespace: default, interval: 1h")},
		"a Kustomization's new namespace": {
			Objects: rt.Objects{kustomization, ofFlux(data)}, Manifests: rt.Objects{kustomization.With("spec: {targetNamespace: store}")}, Want: erases, Incomplete: true,
		},
		"new values":              {Objects: released, Manifests: edited("values: {size: 2}"), Incomplete: true, Gap: "the data of PVC default/data depends on it"},
		"a new version":           {Objects: released, Manifests: edited("chart: {spec: {version: 2.0.0}}"), Incomplete: true},
		"new values, and no data": {Objects: rt.Objects{helmRelease, ofHelmRelease(stateless), data}, Manifests: edited("values: {size: 2}")},
		"new values for a member": {Objects: rt.Objects{helmRelease, ofHelmRelease(member), fx.Claim("data-db-0", "pv-1")}, Manifests: edited("values: null"), Incomplete: true},
		"a new tag":               {Objects: rt.Objects{fromSource, source, ofHelmRelease(data)}, Manifests: rt.Objects{fromSource, source.With("spec: {ref: {tag: 2.0.0}}")}, Incomplete: true},
		"the same tag":            {Objects: rt.Objects{fromSource, source, ofHelmRelease(data)}, Manifests: rt.Objects{fromSource, source.With("spec: {interval: 1h}")}},
		"values that leave": {
			Objects: rt.Objects{withValues, ofHelmRelease(data)}, Base: rt.Objects{withValues, values}, Manifests: rt.Objects{withValues}, Incomplete: true, Gap: "ConfigMap default/values",
		},
		"uninstalled if it fails": {Objects: released, Manifests: edited("upgrade: {remediation: {strategy: uninstall, retries: 3}}"), Want: mayErase},
		"never remediated":        {Objects: released, Manifests: edited("upgrade: {remediation: {strategy: uninstall}}")},
		"an Application gains Force": {
			Objects: rt.Objects{application, ofArgo(data)}, Manifests: rt.Objects{application.With("spec: {syncPolicy: {syncOptions: [Force=true]}}")}, Incomplete: true,
		},
		"one for another cluster goes": {
			Objects: rt.Objects{argoRoot, ofApplication("root", remote)}, Base: rt.Objects{remote}, Manifests: rt.Objects{}, Incomplete: true, Gap: "another cluster",
		},
		"one for another cluster stays": {Objects: rt.Objects{remote}, Manifests: rt.Objects{remote}},
		"a first install":               {Objects: rt.Objects{data}, Manifests: rt.Objects{helmRelease}},
		"an Application's new path":     {Objects: rt.Objects{application, ofArgo(data)}, Manifests: rt.Objects{application.With("spec: {source: {path: store}}")}, Incomplete: true},
		"new generators":                {Objects: rt.Objects{set, application.OwnedBy(set), ofArgo(data)}, Manifests: rt.Objects{set.With("spec: {generators: []}")}, Incomplete: true},
	})
}

func TestRecreations(t *testing.T) {
	hook := func(events string) fx.Object { return data.Annotate("helm.sh/hook", events) }
	otherClass, larger := data.With("spec: {storageClassName: fast}"), data.With("spec: {resources: {requests: {storage: 2Gi}}}")
	forcing := kustomization.With("spec: {force: true}")
	over := func(want []string, manifest fx.Object, objects ...fx.Object) rt.Case {
		return rt.Case{Objects: objects, Manifests: rt.Objects{manifest}, Want: want}
	}
	job := fx.New("batch/v1", "Job", "default/migrate").With("spec: {template: {spec: %s}}", fx.JSON(first["spec"]))
	set := fx.Workload("StatefulSet", "db", 1, fx.Pod("db", "")).With("spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: %s}]}", fx.JSON(data["spec"]))
	grown := set.With("spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: %s}]}", fx.JSON(larger["spec"]))
	gate(t, map[string]rt.Case{
		"an upgrade hook":               over(erases, hook("pre-install, pre-upgrade"), hook("pre-upgrade")),
		"an upgrade hook to come":       over(mayErase, hook("post-upgrade")),
		"a hook is Helm's":              {Offline: true, Manifests: rt.Objects{hook("pre-upgrade")}, Want: mayErase, Says: "so Helm deletes it"},
		"an install hook":               over(nil, hook("pre-install"), hook("pre-install")),
		"deleted only on failure":       over(nil, hook("pre-upgrade").Annotate("helm.sh/hook-delete-policy", "hook-failed"), hook("pre-upgrade")),
		"a hook piped to kubectl":       over(nil, hook("pre-upgrade"), hook("pre-upgrade").Annotate("kubectl.kubernetes.io/last-applied-configuration", "{}")),
		"a Job's scratch space":         {Manifests: rt.Objects{hook("pre-upgrade"), job}, Offline: true},
		"a Namespace as a hook":         over(erases, namespace.Annotate("helm.sh/hook", "pre-upgrade"), namespace, data),
		"an install hook under Argo CD": over(erases, hook("pre-install"), ofArgo(hook("pre-install")), application),
		"Replace and Force":             over(erases, syncing(data, "Force=true,Replace=true"), ofArgo(data), application),
		"Replace alone":                 over(nil, syncing(data, "Replace=true"), ofArgo(data), application),
		"Force, and a new class":        over(erases, syncing(otherClass, "Force=true"), ofArgo(data), application),
		"Flux forces a new class":       over(erases, otherClass, ofFlux(data), forcing),
		"Flux forces a shrink":          over(erases, data, ofFlux(larger), forcing),
		"Flux need not force growth":    over(nil, larger, ofFlux(data), forcing),
		"Flux does not force":           over(nil, otherClass, ofFlux(data), kustomization),
		"Flux forces a StatefulSet":     over(erases, grown, ofFlux(set), forcing, data.OwnedBy(set)),
		"the same StatefulSet":          over(nil, set, ofFlux(set), forcing, data.OwnedBy(set)),
		"--force":                       flagged(over(erases, data, data), "force"),
	})
}

func TestRemovalsOffline(t *testing.T) {
	from := func(want []string, base ...fx.Object) rt.Case {
		return rt.Case{Offline: true, Base: base, Manifests: rt.Objects{stateless}, Want: want}
	}
	ofItsClass := data.With("spec: {storageClassName: disk-1, volumeName: null}")
	unsure := func(base ...fx.Object) rt.Case {
		c := from(nil, base...)
		c.Incomplete = true
		return c
	}
	set := fx.Workload("StatefulSet", "db", 1, fx.Pod("db", "")).With("spec: {volumeClaimTemplates: [{metadata: {name: data}}]}")
	gate(t, map[string]rt.Case{
		"a PVC":                              from(mayErase, data),
		"with keep":                          from(nil, kept(data)),
		"with Prune=false":                   from(nil, syncing(data, "Prune=false")),
		"with its Retain PV":                 from(onlyNotes, data, pv),
		"meant":                              from([]string{"info? volume.change-loses-data default/data"}, data.Annotate(state.AllowErase, "true")),
		"with its class's one local PV":      from(onlyNotes, ofItsClass, fx.Volume("pv-1", "storageClassName: disk-1, local: {path: /disk}")),
		"with a PV of a provisioner's class": from(mayErase, ofItsClass, pv.With("spec: {storageClassName: disk-1, claimRef: null}")),
		"a StatefulSet":                      from(nil, set),
		"whenDeleted: Delete":                from([]string{"warning? volume.change-loses-data default/data-db-0"}, set.With("spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}")),
		"a Namespace":                        unsure(namespace),
		"a HelmRelease":                      unsure(helmRelease),
		"an orphaning Kustomization":         from(nil, kustomization.With("spec: {deletionPolicy: Orphan}")),
		"an operator's database":             unsure(fx.New("db.example/v1", "Cluster", "default/main").With("spec: {storage: {size: 1Gi}}")),
		"a route":                            from(nil, fx.New("net.example/v1", "Route", "default/main").With("spec: {host: shop}")),
		"new values":                         {Offline: true, Base: rt.Objects{helmRelease}, Manifests: rt.Objects{helmRelease.With("spec: {values: {size: 2}}")}, Incomplete: true},
		"the same values":                    {Offline: true, Base: rt.Objects{helmRelease}, Manifests: rt.Objects{helmRelease.With("spec: {interval: 1h}")}},
		"no base to tell":                    {Offline: true, Manifests: rt.Objects{helmRelease, stateless}, Incomplete: true},
	})
}

func TestTheWrongNamespace(t *testing.T) {
	elsewhere := rt.Objects{fx.Claim("shop/data", "pv-1"), recreated("shop/web", first)}
	gate(t, map[string]rt.Case{
		"it is in another":             {Objects: elsewhere, Manifests: rt.Objects{stateless.With("metadata: {namespace: null}")}, Incomplete: true, Gap: "is in namespace shop"},
		"the base named none":          {Offline: true, Base: rt.Objects{data.With("metadata: {namespace: null}")}, Manifests: elsewhere[:1], Incomplete: true, Gap: "only one side"},
		"a release without its name":   {Objects: rt.Objects{ofHelm(data)}, Manifests: rt.Objects{recreated("release-name-web", first)}, Incomplete: true, Gap: "--release-name"},
		"no release to mistake it for": {Objects: rt.Objects{data}, Manifests: rt.Objects{recreated("release-name-web", first)}},
		"it names its own":             {Objects: elsewhere, Manifests: rt.Objects{stateless}},
		"it is in both":                {Objects: append(elsewhere, stateless), Manifests: rt.Objects{stateless.With("metadata: {namespace: null}")}},
		"that one has no data":         {Objects: elsewhere[1:], Manifests: rt.Objects{stateless.With("metadata: {namespace: null}")}},
	})
}
