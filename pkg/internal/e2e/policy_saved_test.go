package e2e

import (
	"slices"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// repairsSavedClaims has the policies refuse the garbage collector, and lifts them after the repair.
func repairsSavedClaims(w *world) {
	member, cache := w.erasable(fx.Claim("data-db-0", "")), w.erasable(fx.Claim("data-cache-0", ""))
	db := w.Create(deleting("db", 1, "whenScaled"))
	w.Create(deleting("cache", 1, "whenDeleted"))
	owner := w.Create(fx.New("v1", "ConfigMap", "default/owner"))
	owned := w.erasable(fx.Claim("owned", "").OwnedBy(owner))
	w.awaitPhase(w.awaitPod("db-0"), "Running")
	w.Await("the StatefulSet to own its PVC", func() bool { return w.Get(cache.claim).Field("metadata", "ownerReferences") != nil })
	w.awaitAnswer("kubectl delete pvc owned", "denied")
	scan := func() []string {
		return found(w.admin.try("scan", "--rules", "volume.dead-owner", "-o", "json").report())
	}
	if findings := scan(); len(findings) > 0 {
		w.t.Fatalf("with every owner there, it found %q", findings)
	}

	w.admin.shell(0, "kubectl scale sts db --replicas 0 && kubectl delete sts cache --cascade=foreground --wait=false && kubectl delete configmap owner")
	saved := []string{"volume.dead-owner default/data-cache-0", "volume.dead-owner default/data-db-0", "volume.dead-owner default/owned"}
	w.Await("the saved PVCs to be found", func() bool { return slices.Equal(scan(), saved) })
	w.Patch(db, "spec: {replicas: 1}")
	w.Await("the controller to see the scale-up", func() bool {
		set := w.Get(db)
		return set.Field("status", "observedGeneration") == set.Field("metadata", "generation")
	})

	// The least role may not read the ConfigMap, and so says nothing of its PVC.
	w.run(1, "scan", "--rules", "volume.dead-owner", "-o", "json").finds(saved[:2]...)
	if w.Find("v1", "Pod", "default/db-0") != nil {
		w.t.Fatal("the member started with a dead owner on its PVC")
	}
	w.run(0, "repair", "--yes", "--rules", "volume.dead-owner", "--journal", "saved.jsonl")
	w.awaitPhase(w.awaitPod("db-0"), "Running")
	w.Await("the StatefulSet that waited for its PVC to go", func() bool { return w.Find("apps/v1", "StatefulSet", "default/cache") == nil })
	w.run(0, "undo", "--yes", "saved.jsonl").says("not safe to undo")

	// The PVC gets a new owner just before the write.
	adopter := w.Create(fx.New("v1", "ConfigMap", "default/adopter"))
	w.before(request("PATCH persistentvolumeclaims/owned"), func() {
		w.Patch(owned.claim, "metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: adopter, uid: %s}]}", adopter.UID())
	})
	w.admin.try("repair", "--yes", "--rules", "volume.dead-owner").says("dropped", "have changed")
	if w.Get(owned.claim).Field("metadata", "ownerReferences") == nil {
		w.t.Error("the repair removed an owner that exists")
	}

	// Once the policy is lifted, the garbage collector erases a PVC that loses its owner, and not the repaired ones.
	w.enforcePolicies("warn")
	w.awaitAnswer("kubectl delete pvc owned", "Warning")
	w.Delete(adopter)
	w.awaitErased(owned)
	for _, e := range []erasable{member, cache} {
		w.kept(e)
	}
}

func (w *world) awaitPod(name string) fx.Object {
	w.t.Helper()
	w.Await("pod "+name, func() bool { return w.Find("v1", "Pod", "default/"+name) != nil })
	return w.Find("v1", "Pod", "default/"+name)
}
