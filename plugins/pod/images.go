package pod

import "github.com/kubectl-safety/kubectl-safety/pkg/stuck"

var images = stuck.At(stuck.Images)

// The texts are those of pkg/kubelet/images in Kubernetes, of containerd and CRI-O, and of the registries that those quote.
var imageCauses = []stuck.Cause{
	{
		ID: "image.never-pull", Stages: images, Certain: true,
		Text: `not present with pull policy of Never`,
		Says: "the image is not on {node}, and the container's imagePullPolicy is Never",
		Fix:  []stuck.Step{{Say: "Load the image into the node's runtime under exactly that name, or push it to a registry and use IfNotPresent."}},
	},
	{
		ID: "image.invalid-name", Stages: images, Certain: true,
		Text: `InvalidImageName|invalid reference format`,
		Says: "the image name is not valid",
		Fix:  []stuck.Step{{Say: "Correct the image name. Look for capital letters, spaces, a scheme such as https://, or a variable that was not filled in."}},
	},
	{
		ID: "image.short-name", Stages: images, Certain: true,
		Text: `short name mode is enforcing|short-name \S+ did not resolve to an alias`,
		Says: "the image's name has no registry, and CRI-O on {node} does not choose one",
		Fix: []stuck.Step{
			{Say: "Write the registry in the image's name, as in docker.io/library/nginx. Many charts have a value for the registry."},
			{Say: "CRI-O enforces this since version 1.34. To allow short names, list exactly one registry under unqualified-search-registries in /etc/containers/registries.conf on every node."},
		},
	},
	{
		ID: "image.old-format", Stages: images, Certain: true,
		Text: `manifest\.v1\+\w+\W+ is no longer supported|Pulling Schema 1 images have been deprecated`,
		Says: "the image has the old Docker schema 1 format, which containerd 2 does not pull",
		Fix: []stuck.Step{
			{Say: "Use a newer tag or another image, or build and push the image again with a current tool."},
		},
	},
	{
		ID: "image.signature-refused", Stages: images, Certain: true,
		Text: `Source image rejected`,
		Says: "the image policy of {node} rejects the image or its signature",
		Fix: []stuck.Step{
			{Say: "Sign the image with a key that the policy trusts, or use a registry that the policy allows. The policy is in /etc/containers/policy.json on {node}. A mirror must have the signatures too."},
		},
	},
	{
		ID: "image.web-page", Stages: images, Certain: true,
		Text: `unexpected media type text/html`,
		Says: "the registry, or a mirror or proxy in front of it, answers with a web page instead of the image",
		Fix: []stuck.Step{
			{Say: "Check the image's name. Then check the registry mirrors and the proxy in the runtime's configuration on {node}, and remove a mirror that no longer works."},
			{Say: "If the error persists, the runtime has cached the page. Remove the image on {node} with crictl rmi."},
		},
	},
	{
		ID: "image.rate-limit", Stages: images, Certain: true,
		Text: `toomanyrequests|429 Too Many Requests|pull rate limit`,
		Says: "the registry's rate limit has been reached",
		Fix:  []stuck.Step{{Say: "Pull with an account, through imagePullSecrets, or from a mirror. The kubelet keeps retrying the pull."}},
	},
	{
		ID: "image.disk-full", Stages: images, Certain: true,
		Text: `no space left on device`,
		Says: "the disk of {node} has no space for the image",
		Fix:  []stuck.Step{{Say: "Enlarge the disk that holds the runtime's images, or remove the unused images on {node}:", Run: "crictl rmi --prune"}},
	},
	{
		ID: "image.wrong-platform", Stages: images, Certain: true,
		Text: `no match for platform|no matching manifest for|no image found in (manifest list|image index) for architecture`,
		Says: "the image is not built for the architecture or operating system of {node}",
		Fix:  []stuck.Step{{Say: "Build the image for that platform too, or give the pod a nodeSelector on kubernetes.io/arch and kubernetes.io/os."}},
	},
	{
		ID: "image.registry-plain-http", Stages: images, Certain: true,
		Text: `server gave HTTP response to HTTPS client`,
		Says: "the registry uses plain HTTP, and the runtime on {node} expects HTTPS",
		Fix: []stuck.Step{
			{Say: "Give the registry a certificate. Or, on a network that you trust, allow HTTP for the registry in the runtime of every node."},
			{Say: "For containerd, name the host with http:// in /etc/containerd/certs.d/HOST/hosts.toml, and set config_path to /etc/containerd/certs.d. k3s and RKE2 have registries.yaml, and CRI-O has insecure = true in registries.conf."},
		},
	},
	{
		ID: "image.registry-certificate", Stages: images, Certain: true,
		Text: `x509: `,
		Says: "the runtime on {node} does not trust the registry's certificate",
		Fix:  []stuck.Step{{Say: "Give the registry a valid certificate, and add its CA to the runtime of every node. For containerd that is /etc/containerd/certs.d/HOST/hosts.toml. If the error says expired, check the node's clock too."}},
	},
	{
		ID: "image.pull-secret-missing", Stages: images,
		Text: `Unable to retrieve some image pull secrets \((?P<secret>[^)]+)\)`, Check: checkPullWasRefused,
		Says: "the pod's image pull Secret {secret} does not exist in namespace {namespace}",
		Fix:  []stuck.Step{{Say: "Create the Secret in that namespace, with type kubernetes.io/dockerconfigjson, or correct its name."}},
	},
	{
		ID: "image.not-authorized", Stages: images,
		Text: refusedPull,
		Says: "the registry refuses the pull: the node has no valid credentials for the registry, or the repository's name is wrong",
		Fix:  []stuck.Step{{Say: "Check the image's name. If the image is private, give the pod an imagePullSecret for exactly that registry host, in the pod's namespace. Or allow the nodes' cloud identity to pull from the registry. On AKS, az aks update --attach-acr does that."}},
	},
	{
		ID: "image.not-found", Stages: images, Check: checkRegistrySaidSo,
		Text: `code = NotFound|manifest unknown|(failed to resolve (reference|image)|manifest for ).*not found`,
		Says: "the registry has no such tag or repository",
		Fix:  []stuck.Step{{Say: "Correct the image's name or tag, or push the image."}},
	},
	{
		ID: "image.registry-unreachable", Stages: images, Certain: true,
		Text: `dial tcp|no such host|TLS handshake timeout|network is unreachable|request canceled while waiting for connection|` +
			`(Get|Head) \S+ EOF|token: (Get|Post) \S+ \w+$`, // After the URL of a token, EOF is masked as a possible credential.
		Says: "node {node} cannot reach the registry",
		Fix:  []stuck.Step{{Say: "Check the registry's host name. Then check the DNS, route, firewall and proxy settings of the node itself: the runtime pulls images through the node's network, and does not use the cluster's DNS."}},
	},
	{
		ID: "image.pull-timeout", Stages: images, Vague: true,
		Text: `context (deadline exceeded|canceled)|pull QPS exceeded`,
		Says: "the pull takes too long, or too many pulls run at the same time",
		Fix: []stuck.Step{
			{Say: "Use a smaller image or a nearer registry, or pull the image in advance on {node}:", Run: "crictl pull {image}"},
			{Say: "If containerd's log says \"no progress\", raise its image_pull_progress_timeout. With cri-dockerd, raise the kubelet's runtimeRequestTimeout."},
		},
	},
}

const refusedPull = `(?i)pull access denied|401 Unauthorized|403 Forbidden|unauthorized|no basic auth credentials|access to the resource is denied|authorization failed`

// checkRegistrySaidSo rules out what containerd does not find in its own store, for which it uses the same error code.
func checkRegistrySaidSo(c *stuck.Case) stuck.Proof {
	if storeDamaged.MatchString(c.Error.Text) {
		return stuck.RuledOut
	}
	return stuck.Proved
}

// checkPullWasRefused keeps a Secret that is missing, and not needed, from taking the blame.
func checkPullWasRefused(c *stuck.Case) stuck.Proof {
	if c.HasError(refusedPull) {
		return stuck.Proved
	}
	return stuck.RuledOut
}
