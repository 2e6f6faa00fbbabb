package aws

import (
	"io"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// settings is all that is kept of aws-node's environment. It has no text, so it can hold no credential.
type settings struct {
	PrefixDelegation bool `json:"prefixDelegation,omitempty"`
	CustomNetworking bool `json:"customNetworking,omitempty"`
	IPv6             bool `json:"ipv6,omitempty"`
	WarmIPTarget     int  `json:"warmIpTarget,omitempty"`
	MaxENI           int  `json:"maxEni,omitempty"`
}

// podSettings reads one aws-node pod again, because the records of pods have no environment. Its name is "namespace/pod".
var podSettings = check.DefineReading(check.Reading{
	Verb: "aws-node-settings", What: "settings of aws-node",
	Path: func(key string) string {
		namespace, name, _ := strings.Cut(key, "/")
		return "/api/v1/namespaces/" + namespace + "/pods/" + name
	},
	InObject: func(_ *state.Kind, object state.Object) string {
		if pod, ok := object.(*state.Pod); ok && pod.Spec.Container(cni.AWS.Container) != nil {
			return pod.Key()
		}
		return ""
	},
}, parseSettings)

func parseSettings(reply io.Reader) (settings, error) {
	var pod struct {
		Spec struct {
			Containers []struct {
				Name string
				Env  []struct{ Name, Value string }
			}
		}
	}
	var s settings
	if err := json.NewDecoder(reply).Decode(&pod); err != nil {
		return s, err
	}
	for _, container := range pod.Spec.Containers {
		if container.Name != cni.AWS.Container {
			continue
		}
		for _, variable := range container.Env {
			s.set(variable.Name, variable.Value)
		}
	}
	return s, nil
}

// set is the allow-list. Like aws-node, it takes a value that it cannot parse for the default.
func (s *settings) set(name, value string) {
	switch name {
	case "ENABLE_PREFIX_DELEGATION":
		s.PrefixDelegation, _ = strconv.ParseBool(value)
	case "AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG":
		s.CustomNetworking, _ = strconv.ParseBool(value)
	case "ENABLE_IPv6":
		s.IPv6, _ = strconv.ParseBool(value)
	case "WARM_IP_TARGET":
		s.WarmIPTarget, _ = strconv.Atoi(value)
	case "MAX_ENI":
		s.MaxENI, _ = strconv.Atoi(value)
	}
}

// firstOfRevision holds one pod for each revision of a DaemonSet, so that a thousand nodes cost one request.
var firstOfRevision = state.Derive(func(v *state.View) map[string]*state.Pod {
	first := map[string]*state.Pod{}
	for _, pod := range state.Pods.Where(v, cni.AWS.Is) {
		if first[revisionOf(pod)] == nil && !pod.Terminating() {
			first[revisionOf(pod)] = pod
		}
	}
	return first
})

func revisionOf(pod *state.Pod) string {
	if hash := pod.Labels().Get("controller-revision-hash"); hash != "" {
		return hash
	}
	return pod.UID.String()
}

// settingsOf returns those of aws-node on the case's node, and whether they could be read.
func settingsOf(c *stuck.Case) (settings, bool) {
	pod := cni.AWS.On(c.View, c.Node)
	if pod == nil {
		return settings{}, false
	}
	s, presence := podSettings.Get(c.View, firstOfRevision(c.View)[revisionOf(pod)].Key())
	return s, presence == state.Present
}
