package storage

import "github.com/kubectl-safety/kubectl-safety/pkg/stuck"

// The texts are from kubernetes-sigs/secrets-store-csi-driver (pkg/secrets-store), with the errors of its providers that it passes on.

const secretsNotMounted = `failed to mount secrets store objects for pod`

var secretsStoreCauses = []stuck.Cause{
	{
		ID: "secrets-store.class-missing", Stages: stuck.At(stuck.Mount), Certain: true, Text: `failed to get secretproviderclass [^/\s]+/(?P<class>[^\s,]+).*not found`,
		Says: "SecretProviderClass {class} does not exist in the pod's namespace",
		Fix:  []stuck.Step{{Say: "Create the SecretProviderClass in namespace {namespace}, or correct its name in the pod's volume:", Run: "kubectl get secretproviderclasses --all-namespaces"}},
	},
	{
		ID: "secrets-store.provider-missing", Stages: stuck.At(stuck.Mount), Certain: true, Text: `error connecting to provider "(?P<provider>[^"]+)"`,
		Says: "the Secrets Store driver cannot reach provider {provider} on {node}",
		Fix: []stuck.Step{
			{Say: "The provider is installed separately from the driver. Check that its DaemonSet has a running pod on {node}, tolerates that node's taints, and puts its socket in a directory that the driver reads."},
		},
	},
	{
		ID: "secrets-store.no-token", Stages: stuck.At(stuck.Mount), Certain: true,
		Text: `serviceAccount\.tokens not provided|failed to parse workload identity tokens.*service account tokens not found`,
		Says: "the kubelet gives the Secrets Store provider no service account token: the CSIDriver object does not request a token",
		Fix: []stuck.Step{
			{Say: "Set tokenRequests in the Helm values of the Secrets Store CSI driver. The audience is sts.amazonaws.com for IRSA, pods.eks.amazonaws.com for EKS Pod Identity, and api://AzureADTokenExchange for Azure."},
			{Say: "Then check that the CSIDriver object has tokenRequests:", Run: "kubectl get csidriver secrets-store.csi.k8s.io --output yaml"},
		},
	},
	{
		ID: "secrets-store.no-identity", Stages: stuck.At(stuck.Mount),
		Text: `failed to get keyvault client.* response failed with status code|nodePublishSecretRef secret is not set`,
		Says: "the Azure Key Vault provider finds no identity for the pod",
		Fix: []stuck.Step{
			{Say: "Choose one way to log in, in the SecretProviderClass: clientID for workload identity, or useVMManagedIdentity with userAssignedIdentityID. If neither is set, the volume needs a nodePublishSecretRef."},
			{Say: "With usePodIdentity, the pod's label aadpodidbinding must match the selector of an AzureIdentityBinding. The log of the MIC pod says why an identity is not assigned."},
		},
	},
	{
		ID: "secrets-store.object-missing", Stages: stuck.At(stuck.Mount), Certain: true,
		Text: `with \(name/id\) (?P<object>\S+) was not found in this key vault`,
		Says: "the key vault has no object {object}, which the SecretProviderClass lists",
		Fix: []stuck.Step{
			{Say: "Create the object in the vault, or correct objectName, objectType and keyvaultName in the SecretProviderClass. One missing object fails the whole mount."},
		},
	},
	{
		ID: "secrets-store.access-denied", Stages: stuck.At(stuck.Mount),
		Text: secretsNotMounted + `.*(?i:IAM role must be associated|AccessDenied|not authorized|Forbidden|permission ?denied|Identity not found|AADSTS\d+|WebIdentityErr|Failed to fetch secret from all regions)`,
		Says: "the pod's identity is not allowed to read the secret from the external store",
		Fix: []stuck.Step{
			{Say: "Check that the pod uses the right service account, and that this account is linked to a cloud identity or Vault role. Check the annotation, the trust policy or federated credential, and any client ID in the SecretProviderClass."},
			{Say: "Check that this identity may read each object that the SecretProviderClass lists, that the names and the region are right, and that the store's firewall allows the nodes."},
		},
	},
}
