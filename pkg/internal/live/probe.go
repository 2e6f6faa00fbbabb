package live

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/rest"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/wire"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	// cacheGrace is how long a healthy cache gets to catch up with etcd.
	cacheGrace = 2 * time.Second
	// maxDead bounds the GETs that confirm a cache's dead pods.
	maxDead = 20
)

// probeCaches is the one place that reads at resourceVersion=0, to measure it.
func (s *Source) probeCaches(ctx context.Context, answer *state.Answer) error {
	if len(s.options.Probe) == 0 {
		answer.Read = state.Read{Outcome: state.NotAsked, Reason: "API server caches were not checked, because --probe-apiserver was not given"}
		return nil
	}
	servers, err := s.serversToProbe(ctx)
	if err != nil {
		return err
	}
	// A pod that is made and deleted while we read is in a healthy cache, and in no list of ours.
	began := s.Now().Add(-time.Second)
	pods, _, err := s.list(ctx, state.Pods.Kind, state.Scope{})
	if err != nil {
		return err
	}
	// The newest object's revision, not the list's: a quiet cache rightly trails that.
	newest, current := "", make(map[state.UID]bool, len(pods))
	for _, pod := range pods {
		meta := pod.Metadata()
		current[meta.UID] = true
		if newest == "" || olderRevision(newest, meta.ResourceVersion.String()) {
			newest = meta.ResourceVersion.String()
		}
	}
	if err := kube.Sleep(ctx, cacheGrace); err != nil {
		return err
	}
	answer.Caches = make([]state.Cache, len(servers))
	var group sync.WaitGroup
	for i, server := range servers {
		group.Go(func() {
			cache := &answer.Caches[i]
			cache.Server = server
			if err := s.measureCache(ctx, cache, began, newest, current); err != nil {
				*cache = state.Cache{Server: server, Error: err.Error()}
			}
		})
	}
	group.Wait()
	return nil
}

func olderRevision(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

func (s *Source) serversToProbe(ctx context.Context) ([]string, error) {
	servers := slices.DeleteFunc(slices.Clone(s.options.Probe), func(server string) bool { return server == "auto" })
	if len(servers) < len(s.options.Probe) {
		var list discoveryv1.EndpointSliceList
		request := kube.Request{
			Path:  "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices",
			Query: url.Values{"labelSelector": {discoveryv1.LabelServiceName + "=kubernetes"}},
		}
		if err := s.get(ctx, objectTimeout, request, kube.Into(&list)); err != nil {
			return nil, err
		}
		for _, slice := range list.Items {
			for _, endpoint := range slice.Endpoints {
				if len(endpoint.Addresses) > 0 && len(slice.Ports) > 0 && slice.Ports[0].Port != nil {
					servers = append(servers, net.JoinHostPort(endpoint.Addresses[0], strconv.Itoa(int(*slice.Ports[0].Port))))
				}
			}
		}
	}
	if len(servers) == 0 {
		return nil, errors.New("the kubernetes Service lists no API servers; name them with --probe-apiserver HOST:PORT")
	}
	slices.Sort(servers)
	return slices.Compact(servers), nil
}

func (s *Source) measureCache(ctx context.Context, cache *state.Cache, began state.Time, newest string, current map[state.UID]bool) error {
	client, err := s.verifiedClient(ctx, cache.Server)
	if err != nil {
		return err
	}
	defer client.Close()
	var cached []state.Object
	request := kube.Request{Path: kube.Path(state.Pods.Kind, "", ""), Query: url.Values{"resourceVersion": {"0"}}, Accept: runtime.ContentTypeProtobuf}
	err = getFrom(ctx, client, pageTimeout, request, func(response *http.Response) (err error) {
		cached, err = wire.NewDecoder(state.Pods.Kind, s.options.Schema).
			DecodeList(response.Body, func(meta metav1.ListMeta) { cache.Revision = meta.ResourceVersion })
		return err
	})
	if err != nil {
		return err
	}
	if olderRevision(cache.Revision, newest) {
		cache.Behind = newest
	}
	for _, object := range cached {
		pod, ok := object.(*state.Pod)
		if !ok || current[pod.UID] || pod.Created >= began || len(cache.Dead) == maxDead {
			continue
		}
		confirmed := state.Answer{Need: state.Need{Kind: state.Pods.Kind, Scope: state.Scope{Namespace: pod.Namespace}, Name: pod.Name}}
		if err := s.fetchObject(ctx, &confirmed, state.Pods.Kind); err != nil {
			return err
		}
		if len(confirmed.Objects) == 0 || confirmed.Objects[0].Metadata().UID != pod.UID {
			cache.Dead = append(cache.Dead, pod)
		}
	}
	return nil
}

// verifiedClient reaches one server by address. The address may come from
// cluster data and receives the user's credentials, so its certificate is
// verified whatever the kubeconfig says.
func (s *Source) verifiedClient(ctx context.Context, server string) (*kube.Client, error) {
	base, _, err := rest.DefaultServerUrlFor(s.options.Config)
	if err != nil {
		return nil, err
	}
	if s.options.Config.Insecure || base.Scheme != "https" {
		return nil, errors.New("the kubeconfig does not verify TLS, and the probe sends credentials only to a verified server")
	}
	names := []string{"kubernetes.default.svc", base.Hostname()}
	if own := s.options.Config.ServerName; own != "" {
		names[1] = own
	}
	for _, name := range names {
		config := rest.CopyConfig(s.options.Config)
		config.Host, config.ServerName = "https://"+server, name
		var client *kube.Client
		if client, err = kube.NewReader(config); err != nil {
			return nil, err
		}
		err = getFrom(ctx, client, proxyTimeout, kube.Request{Path: "/version"}, func(*http.Response) error { return nil })
		if err == nil || kube.Code(err) != 0 {
			return client, nil
		}
		client.Close()
		if !untrusted(err) {
			break
		}
	}
	return nil, fmt.Errorf("the API server could not be reached: %w", err)
}
