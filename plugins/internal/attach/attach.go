// Package attach reads which Multus networks a pod asks for, and how they are defined.
package attach

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	requestKey        = "k8s.v1.cni.cncf.io/networks"
	defaultNetworkKey = "v1.multus-cni.io/default-network"
)

// Annotations are the keys that this package and pkg/address read.
func Annotations() []string { return append(address.Annotations(), requestKey, defaultNetworkKey) }

// KeepOnlyNames drops the rest of a pod's requests, because cni-args can hold credentials.
func KeepOnlyNames(schema *state.Schema) {
	names := func(value string) string {
		var requests []Request
		switch {
		case !strings.ContainsAny(value, `[{"`):
			return value
		case json.Unmarshal([]byte(value), &requests) != nil:
			return "[malformed"
		}
		return string(check.JSON(requests))
	}
	schema.Trimmed[requestKey], schema.Trimmed[defaultNetworkKey] = names, names
}

// Request is one network that a pod asks for.
type Request struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Key is the namespace/name of the requested definition.
func (r Request) Key() string { return state.Key(r.Namespace, r.Name) }

// Requests returns the secondary networks that a pod or a template asks for.
func Requests(annotations state.Tags, namespace string) ([]Request, error) {
	return parseRequests(annotations.Get(requestKey), namespace)
}

// multusNamespace is where Multus looks by default for a default network that names none.
const multusNamespace = "kube-system"

// ChosenDefault returns the network that a pod asks for in place of the cluster's own.
func ChosenDefault(v *state.View, annotations state.Tags) (Request, bool) {
	const unnamed = "*"
	requests, _ := parseRequests(annotations.Get(defaultNetworkKey), unnamed)
	if len(requests) != 1 {
		return Request{}, false
	}
	request := requests[0]
	if request.Namespace == unnamed {
		// Multus' namespace is set in a file on the node, so any definition of that name may be meant.
		request.Namespace = multusNamespace
		all := Definitions.All(v)
		if i := slices.IndexFunc(all, func(d *Definition) bool { return d.Name == request.Name }); i >= 0 && Definitions.Find(v, multusNamespace, request.Name) == nil {
			request.Namespace = all[i].Namespace
		}
	}
	return request, true
}

// parseRequests reads either syntax.
func parseRequests(value, namespace string) ([]Request, error) {
	value = strings.TrimSpace(value)
	if value == "" {
		return nil, nil
	}
	var requests []Request
	if strings.ContainsAny(value, `[{"`) {
		if json.Unmarshal([]byte(value), &requests) != nil {
			return nil, errors.New("it is not a JSON array of networks")
		}
	} else {
		for item := range strings.SplitSeq(value, ",") {
			item, _, _ = strings.Cut(item, "@")
			var request Request
			if before, after, ok := strings.Cut(item, "/"); ok {
				request.Namespace, item = strings.TrimSpace(before), after
			}
			request.Name = strings.TrimSpace(item)
			requests = append(requests, request)
		}
	}
	for i := range requests {
		requests[i].Namespace = cmp.Or(requests[i].Namespace, namespace)
		if request := requests[i]; request.Name == "" || strings.ContainsAny(request.Name+request.Namespace, "/% ") {
			return nil, fmt.Errorf("%q is not the name of a network", request.Name)
		}
	}
	return requests, nil
}
