package volume

import (
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestStartsEmpty(t *testing.T) {
	web := recreated("web", first)
	running := func(containers string) fx.Object {
		return web.With("spec: {template: {spec: {containers: [%s]}}}", containers)
	}
	mounting := func(mounts string) fx.Object { return running("{name: app, volumeMounts: [" + mounts + "]}") }
	onAnother := recreated("web", first.Using("other"))
	empty := []string{"warning volume.starts-empty default/data"}
	to := func(want []string, manifests ...fx.Object) rt.Case {
		return rt.Case{Objects: rt.Objects{data, web}, Manifests: manifests, Want: want}
	}
	between := func(want []string, before, after fx.Object) rt.Case {
		return rt.Case{Objects: rt.Objects{data, before}, Manifests: rt.Objects{after}, Want: want}
	}
	const app, helper = "{name: app, volumeMounts: [{name: data, mountPath: /data}]}", "{name: helper, volumeMounts: [{name: data, mountPath: /in}]}"
	set := func(name string) fx.Object {
		return fx.Workload("StatefulSet", name, 1, first).With("spec: {template: {spec: {volumes: null}}, volumeClaimTemplates: [{metadata: {name: data}}]}")
	}
	const logs = "{name: data, mountPath: /data/logs, subPath: logs}"
	covering := func(folder string) fx.Object {
		return mounting("{name: data, mountPath: /data}, {name: over, mountPath: /data/" + folder + "}").
			With("spec: {template: {spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data}}, {name: over, emptyDir: {}}]}}}")
	}
	members := rt.Objects{ofHelm(stateless), ofHelm(set("db")), fx.Claim("data-db-0", "pv-1")}
	ofMember := []string{"warning volume.starts-empty default/data-db-0"}
	gate(t, map[string]rt.Case{
		"another PVC":           to(empty, onAnother),
		"an emptyDir":           to(empty, recreated("web", first.Mounting("emptyDir: {}"))),
		"no volume":             to(empty, stateless),
		"a subPath":             to(empty, mounting("{name: data, mountPath: /data, subPath: db}")),
		"another path":          to(empty, mounting("{name: data, mountPath: /var/data}")),
		"offline":               {Offline: true, Base: rt.Objects{web}, Manifests: rt.Objects{onAnother}, Want: empty},
		"a renamed StatefulSet": {Objects: members, Manifests: rt.Objects{stateless, set("store")}, Want: ofMember},
		"renamed, offline":      {Offline: true, Base: rt.Objects{set("db")}, Manifests: rt.Objects{set("store")}, Want: ofMember},
		"renamed under Retain": {
			Objects: rt.Objects{pv, ofHelm(data), ofHelm(web)}, Manifests: rt.Objects{onAnother, fx.Claim("other", "")}, Want: append(empty, onlyNotes...),
		},
		"re-created under Retain": {Objects: rt.Objects{pv, data, web}, Manifests: rt.Objects{web, data}, Flags: []string{"force"}, Want: append(empty, onlyNotes...)},
		"renamed and erased":      {Objects: rt.Objects{ofHelm(data), ofHelm(web)}, Manifests: rt.Objects{onAnother}, Want: erases},

		"as it was":                 to(nil, web),
		"a mended name":             {Offline: true, Base: rt.Objects{onAnother, data}, Manifests: rt.Objects{web, data}, Incomplete: true, Gap: "no manifest defines"},
		"a slash":                   to(nil, mounting("{name: data, mountPath: /data/}")),
		"only the folder it needs":  to(nil, mounting("{name: data, mountPath: /data/db, subPath: db}")),
		"a renamed container":       to(nil, running("{name: main, volumeMounts: [{name: data, mountPath: /data}]}")),
		"a clone":                   to(nil, onAnother, fx.Claim("other", "").With("spec: {dataSource: {kind: PersistentVolumeClaim, name: data}}")),
		"the same PV":               to(nil, onAnother, fx.Claim("other", "pv-1")),
		"meant":                     to(nil, onAnother, data.Annotate(state.AllowErase, "true")),
		"a reader":                  between(nil, mounting("{name: data, mountPath: /data, readOnly: true}"), stateless),
		"a removed helper":          between(nil, running(app+", "+helper), running(app)),
		"an emptyDir over a folder": to(empty, covering("db")),
		"an emptyDir over a cache":  to(nil, covering("cache")),
		"one of two mounts":         between(empty, mounting("{name: data, mountPath: /data}, "+logs), mounting(logs)),
		"another namespace":         {Objects: members, Manifests: rt.Objects{stateless, set("store/db")}, Want: ofMember},
		"renumbered":                {Objects: members, Manifests: rt.Objects{stateless, set("db").With("spec: {ordinals: {start: 1}}")}, Want: ofMember},
		"a helper without it":       between(empty, running(app+", "+helper), running(app+", {name: helper}")),
		"a second StatefulSet":      {Objects: members, Manifests: rt.Objects{stateless, set("db"), set("store")}},
		"another application":       {Objects: members, Manifests: rt.Objects{stateless, set("store").With("spec: {template: {spec: {containers: [%s]}}}", app)}},
	})
}
