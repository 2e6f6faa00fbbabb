package cli

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"

	_ "k8s.io/client-go/plugin/pkg/client/auth" // for kubeconfigs that log in with OIDC
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
)

// connection is a resolved kubeconfig.
type connection struct {
	config             *rest.Config
	context, namespace string
	// inPod means that the connection is that of the pod which we run in.
	inPod bool
}

// connection resolves kubectl's flags. Unlike kubectl, it never falls back on localhost:8080.
func (a *app) connection() (connection, error) { return a.resolve(a.kubeconfig()) }

func (a *app) resolve(loader clientcmd.ClientConfig) (connection, error) {
	raw, err := loader.RawConfig()
	if err != nil {
		return connection{}, fmt.Errorf("the kubeconfig cannot be read: %w; fix it, or name another with --kubeconfig", err)
	}
	c := connection{context: cmp.Or(*a.kube.Context, raw.CurrentContext)}
	cluster := *a.kube.ClusterName
	if context, ok := raw.Contexts[c.context]; ok {
		cluster = cmp.Or(cluster, context.Cluster)
	} else if c.context != "" {
		return c, fmt.Errorf("the kubeconfig has no context %q; `kubectl config get-contexts` lists them", c.context)
	}
	if known := raw.Clusters[cluster]; (known == nil || known.Server == "") && *a.kube.APIServer == "" {
		if _, err := rest.InClusterConfig(); err != nil || c.context != "" {
			return c, noCluster(len(raw.Contexts), c.context)
		}
		c.context, c.inPod = "in-cluster", true
	}
	if c.config, err = loader.ClientConfig(); err != nil {
		return c, fmt.Errorf("the kubeconfig cannot be used: %w", err)
	}
	if c.namespace, _, err = loader.Namespace(); err != nil {
		return c, fmt.Errorf("the kubeconfig cannot be used: %w", err)
	}
	// The name that a person confirms must be that of the cluster that is written to.
	c.context = cmp.Or(secret.FromAddress(*a.kube.APIServer), *a.kube.ClusterName, c.context)
	c.config = a.identified(c.config)
	return c, nil
}

func noCluster(contexts int, chosen string) error {
	switch {
	case chosen != "":
		return fmt.Errorf("context %q names no server; fix the kubeconfig, or choose another --context", chosen)
	case contexts > 0:
		return errors.New("the kubeconfig has no current context; choose one with --context")
	}
	return errors.New("no kubeconfig was found; set KUBECONFIG or --kubeconfig, scan saved files with --from, or try `kubectl safety demo`")
}

// otherConnection resolves another context of the same kubeconfig, with only these overrides.
func (a *app) otherConnection(context string, overrides *clientcmd.ConfigOverrides) (connection, error) {
	raw, err := a.kubeconfig().RawConfig()
	if err != nil {
		return connection{}, err
	}
	if raw.Contexts[context] == nil {
		return connection{}, fmt.Errorf("the kubeconfig has no context %q; `kubectl config get-contexts` lists them", context)
	}
	loader := clientcmd.NewNonInteractiveClientConfig(raw, context, overrides, nil)
	config, err := loader.ClientConfig()
	if err != nil {
		return connection{}, fmt.Errorf("context %q cannot be used: %w", context, err)
	}
	namespace, _, err := loader.Namespace()
	return connection{config: a.identified(config), context: context, namespace: namespace}, err
}

func (a *app) identified(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.UserAgent = fmt.Sprintf("%s/%s (%s/%s)", kube.Name, a.Version, runtime.GOOS, runtime.GOARCH)
	return config
}

// explicitNamespace is -n. The kubeconfig's own namespace never narrows a scan.
func (a *app) explicitNamespace() string { return *a.kube.Namespace }
