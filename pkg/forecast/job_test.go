package forecast_test

import (
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// pair is a Job with a pod on each node. The one on node-2 has an ephemeral PVC under Delete.
func pair(patch string, first fx.Object) []fx.Object {
	objects := under("Job", patch, first)
	other := fx.Pod("other", "node-2").Mounting("ephemeral: {}").OwnedBy(objects[1])
	scratch := fx.Claim("other-data", "pv").OwnedBy(other)
	return append(objects, other, scratch, attached.BoundTo(scratch).Policy("Delete"))
}

func policy(spec, rules string) string {
	return "spec: {" + spec + "podFailurePolicy: {rules: [" + rules + "]}}"
}

const (
	onDisruption = "onPodConditions: [{type: DisruptionTarget}]"
	// jobFails is the PV of the other pod, that pod, and the removed one.
	jobFails = "data-erased not-recreated not-recreated"
	// indexFails spares the other pod.
	indexFails = "not-recreated"
)

func TestAFenceThatFailsAJob(t *testing.T) {
	failedOnce := app.Annotate(state.IndexFailures, "1")
	ignoring := policy("backoffLimit: 0, ", "{action: Ignore, "+onDisruption+"}")
	evicted := app.Deleted(0).With("status: {conditions: [{type: DisruptionTarget, status: 'True'}]}")
	cases{
		"no retry":                {pair("spec: {backoffLimit: 0}", app), jobFails},
		"the last retry":          {pair("spec: {backoffLimit: 2}, status: {failed: 2}", app), jobFails},
		"a retry is left":         {pair("spec: {backoffLimit: 2}, status: {failed: 1}", app), ""},
		"counted once it is gone": {pair("spec: {backoffLimit: 0, podReplacementPolicy: Failed}", app.Deleted(0)), jobFails},
		"counted already":         {pair("spec: {backoffLimit: 1}, status: {failed: 1}", app.Deleted(0)), "unknown"},
		"FailJob":                 {pair(policy("", "{action: FailJob, "+onDisruption+"}"), app), jobFails},
		"Ignore":                  {pair(ignoring, app), ""},
		"Ignore, once evicted":    {pair(ignoring, evicted), ""},
		"but not once deleted":    {pair(ignoring, app.Deleted(0)), jobFails},
		"a dead pod has no code":  {pair(policy("", "{action: FailJob, onExitCodes: {operator: NotIn, values: [1]}}"), app), ""},

		"its index":                {pair("spec: {backoffLimitPerIndex: 0}, status: {failed: 9}", app), indexFails},
		"its index's last retry":   {pair("spec: {backoffLimitPerIndex: 1}", failedOnce), indexFails},
		"its index has a retry":    {pair("spec: {backoffLimitPerIndex: 2}", failedOnce), ""},
		"its retries are not told": {pair("spec: {backoffLimitPerIndex: 2}", app), "unknown"},
		"FailIndex":                {pair(policy("backoffLimitPerIndex: 2, ", "{action: FailIndex, "+onDisruption+"}"), failedOnce), indexFails},
		"one index too many":       {pair("spec: {backoffLimitPerIndex: 0, maxFailedIndexes: 4}, status: {failedIndexes: '1,3-5'}", app), jobFails},
		"one more may fail":        {pair("spec: {backoffLimitPerIndex: 0, maxFailedIndexes: 5}, status: {failedIndexes: '1,3-5'}", app), indexFails},
	}.run(t, fence)
}

func TestAnEvictionThatMayEndAJob(t *testing.T) {
	const mayEnd = "data-erased unknown unknown"
	failing := func(codes string) string { return policy("", "{action: FailJob, onExitCodes: "+codes+"}") }
	cases{
		"on the code of a signal": {pair(failing("{operator: In, values: [143]}"), app), jobFails},
		"on any code":             {pair(failing("{operator: NotIn, values: [1]}"), app), jobFails},
		"on a code of its own":    {pair(failing("{operator: In, values: [42]}"), app), mayEnd},
		"by its success":          {pair("spec: {successPolicy: {rules: [{succeededCount: 1}]}}", app), mayEnd},
		"by another controller":   {pair("spec: {managedBy: queue.test/controller}", app), mayEnd},
		"not with retries left":   {pair("", app), "unknown"},
	}.run(t, evict)
}

func TestWhatAFailedJobsPodOwnsGoesToo(t *testing.T) {
	first := under("Job", "spec: {backoffLimit: 0}", app)
	other := fx.Pod("other", "node-2").OwnedBy(first[1])
	dependent := fx.Pod("dependent", "node-2").OwnedBy(other)
	outcome := foresee(t, fence, append(first, other, dependent, claim.OwnedBy(dependent), attached.Policy("Delete"))...)
	if got := names(outcome.Collected); got != "other dependent" {
		t.Errorf("collected %q", got)
	}
	if len(outcome.Endangered) != 1 || outcome.Endangered[0].With.Name != "app-0" {
		t.Errorf("endangered %+v", outcome.Endangered)
	}
}

func TestAJobSetMayStopItsOtherJobs(t *testing.T) {
	within := func(owner fx.Object, backoffLimit string) []fx.Object {
		objects := under("Job", "spec: {backoffLimit: "+backoffLimit+"}", app)
		objects[1] = objects[1].OwnedBy(owner)
		second := fx.New("batch/v1", "Job", "default/second").OwnedBy(owner)
		return append(objects, second, fx.Pod("other", "node-2").OwnedBy(second))
	}
	set := fx.New("jobset.x-k8s.io/v1alpha2", "JobSet", "default/set")
	cases{
		"when one fails":     {within(set, "0"), "not-recreated unknown"},
		"not otherwise":      {within(set, "1"), ""},
		"a CronJob does not": {within(fx.New("batch/v1", "CronJob", "default/nightly"), "0"), "not-recreated"},
	}.run(t, fence)
}
