package live

// KubeletAccess is the way to the kubelets.
type KubeletAccess string

// The ways.
const (
	// Auto is Proxy, and in a pod Direct where the proxy is forbidden.
	Auto KubeletAccess = "auto"
	// Proxy goes through the API server, which needs nodes/proxy.
	Proxy KubeletAccess = "proxy"
	// Direct dials each Node's own address, which needs nodes/pods and nodes/metrics.
	Direct KubeletAccess = "direct"
)
