package pod

import "github.com/kubectl-safety/kubectl-safety/pkg/stuck"

var creation = stuck.At(stuck.Creation)

// The texts are those of the API server's admission plugins.
var creationCauses = []stuck.Cause{
	{
		ID: "workload.paused", Stages: creation, Vague: true, Check: checkPaused,
		Says: "the rollout is paused",
		Fix:  []stuck.Step{{Say: "Resume the rollout:", Run: "kubectl rollout resume deployment/{name} --namespace {namespace}"}},
	},
	{
		ID: "workload.controller-idle", Stages: creation, Vague: true, Check: withoutErrors,
		Says: "its controller is not acting: the workload has fewer pods than desired, and there is no error",
		Fix:  []stuck.Step{{Say: "If the workload has only just been changed, check again in a moment. Otherwise check that kube-controller-manager is running, and read its log."}},
	},
	{
		ID: "admission.quota-exceeded", Stages: creation, Certain: true,
		Text: `exceeded quota: (?P<quota>[\w.-]+)`,
		Says: "the pods would exceed ResourceQuota {quota}",
		Fix:  []stuck.Step{{Say: "Raise the quota, or lower the requests. A rolling update needs room for its extra pods too:", Run: "kubectl describe resourcequota {quota} --namespace {namespace}"}},
	},
	{
		ID: "admission.quota-needs-requests", Stages: creation, Certain: true,
		Text: `failed quota: (?P<quota>[\w.-]+): must specify`,
		Says: "ResourceQuota {quota} requires requests or limits that a container does not set",
		Fix:  []stuck.Step{{Say: "Set the requests and limits on every container, including init containers and injected sidecars. Or give namespace {namespace} a LimitRange with defaults."}},
	},
	{
		ID: "admission.service-account-missing", Stages: creation, Certain: true,
		Text: `serviceaccount "(?P<account>[^"]+)" not found`,
		Says: "ServiceAccount {account} does not exist in namespace {namespace}",
		Fix:  []stuck.Step{{Say: "Create the ServiceAccount, or correct serviceAccountName."}},
	},
	{
		ID: "admission.pod-security", Stages: creation, Certain: true,
		Text: `violates PodSecurity "(?P<level>[^"]+)"`,
		Says: "the pods violate the Pod Security level {level} of namespace {namespace}",
		Fix:  []stuck.Step{{Say: "Set the securityContext fields that the error lists. If the pods need those privileges, run them in a namespace whose pod-security.kubernetes.io/enforce label allows that."}},
	},
	{
		ID: "admission.webhook-unreachable", Stages: creation, Certain: true,
		Text: `failed calling (admission )?webhook "(?P<webhook>[^"]+)"`,
		Says: "the API server cannot call webhook {webhook}",
		Fix: []stuck.Step{
			{Say: "Make sure that the webhook's pods are Ready. Check the webhook's certificate, and that the control plane can reach its port."},
			{Say: "If the software that served the webhook was uninstalled, delete the leftover webhook configuration:", Run: "kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations"},
		},
	},
	{
		ID: "admission.webhook-denied", Stages: creation, Certain: true,
		Text: `admission webhook "(?P<webhook>[^"]+)" denied the request`,
		Says: "webhook {webhook} denies the pods",
		Fix:  []stuck.Step{{Say: "Change the pod template as the error asks, or ask the owner of that policy for an exception."}},
	},
}

func checkPaused(c *stuck.Case) stuck.Proof {
	if workload, _ := c.Workload(c.Object); workload == nil || !workload.Spec.Paused || len(c.Errors) > 0 {
		return stuck.RuledOut
	}
	c.Set("name", c.Object.Name)
	return stuck.Proved
}

// withoutErrors is the check of a cause that explains a silence.
func withoutErrors(c *stuck.Case) stuck.Proof {
	if len(c.Errors) > 0 {
		return stuck.RuledOut
	}
	return stuck.Likely
}
