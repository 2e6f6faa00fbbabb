package calico

import (
	"cmp"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

// notReady is what Calico's CNI plugin says while the API group that it reads is locked.
const notReady = "Calico is currently not ready to process requests"

var locked = &check.Rule{
	ID: "calico.locked", Severity: check.Critical, Title: "A Calico datastore that is locked",
	Explanation: "The lock that `calicoctl datastore migrate lock` sets never expires. Calico's guide to releasing IPs also tells you to run that command. While the datastore is locked, no IP is allocated or released. " +
		"A migration to the v3 CRDs takes the same lock. In that case the severity is info while the migration runs, and critical if the migration has failed or is waiting for you.",
	Silent: "The rule does not report a lock that is removed between the two checks. It also skips the old API group after a migration to the v3 CRDs, because that group stays locked on purpose.",
	Advice: "If a DatastoreMigration exists, finish or abort the migration. Otherwise remove the lock with the command that the finding gives.",

	TwoLooks: true, Inputs: inputs,
	Check: func(p *check.Pass) {
		// Canal and policy-only clusters can be locked too, though they have no blocks.
		if applies(p) == nil && !runsCalico(p.Quietly()) {
			return
		}
		live := locate(p.View)
		if live.group == nil && !live.migrating {
			return
		}
		g := cmp.Or(live.group, newGroup)
		cluster, _ := g.cluster.Get(p.View, "", theOnlyOne)
		if !cluster.locked() {
			return
		}
		f := check.Finding{
			Subject: "calico", Objects: []state.Ref{g.cluster.Ref(cluster)}, Summary: "The Calico datastore is locked, so no new pod gets a network.",
			Evidence: []string{"ClusterInformation default of " + g.cluster.Group + " has datastoreReady: false."},
		}
		if live.migrating {
			blameMigration(p, &f)
		} else {
			f.Advice = unlockAdvice(g)
		}
		sandbox.Explain(p.Quietly(), &f, func(failure sandbox.Failure) bool { return strings.Contains(failure.Event.Message, notReady) })
		p.Report(f)
	},
}

func unlockAdvice(g *group) []check.Advice {
	unlock := []string{"calicoctl", "datastore", "migrate", "unlock"}
	if g == newGroup {
		// Where both groups exist, calicoctl would choose the old one.
		unlock = append([]string{"env", "CALICO_API_GROUP=" + g.cluster.APIVersion()}, unlock...)
	}
	return []check.Advice{check.Say("Unless someone is releasing IPs or importing a datastore right now, remove the lock:"), check.Command(unlock...)}
}

func blameMigration(p *check.Pass, f *check.Finding) {
	f.Summary = "A migration to Calico's v3 CRDs has locked the datastore, so no new pod gets a network."
	f.Advice = []check.Advice{
		check.Say("Do not remove the lock, because IPs that are allocated while the data is copied would be lost from the records. Check the progress of the migration:"),
		p.Kubectl("describe", migrations.String()),
	}
	m := migrations.Find(p.Quietly(), "", migrationName)
	if m == nil {
		f.Severity, f.Confidence = check.Warning, check.Suspected
		f.Evidence = append(f.Evidence, "The old API group is locked too, as it is during a migration. No DatastoreMigration was found.")
		return
	}
	f.Objects = append(f.Objects, migrations.Ref(m))
	f.Evidence = append(f.Evidence, "DatastoreMigration "+m.Name+" is in phase "+string(cmp.Or(m.Status.Phase, phasePending))+".")
	if m.isStalled() {
		f.Advice = append(f.Advice, check.Say("The migration will not continue by itself. Resolve the problem that its status reports, or delete the DatastoreMigration, which aborts the migration and removes the lock."))
	} else {
		f.Severity = check.Info
	}
}

// lockedOnPurpose reports that a CNI plugin which finds the datastore locked has met a migration's lock.
func lockedOnPurpose(v *state.View) bool {
	live := locate(v)
	old, _ := oldGroup.cluster.Get(v.Quietly(), "", theOnlyOne)
	return live.migrating || live.group != oldGroup && old.locked()
}

// ifMigration is the check of a cause that holds only with a migration's lock, or only without one.
func ifMigration(wanted bool) func(*stuck.Case) stuck.Proof {
	return func(c *stuck.Case) stuck.Proof {
		if lockedOnPurpose(c.View) != wanted {
			return stuck.RuledOut
		}
		return cni.Calico.Blamed(c)
	}
}
