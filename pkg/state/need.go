package state

import (
	"fmt"
	"slices"

	json "github.com/go-json-experiment/json/v1"
)

// Verb is a way of reading.
type Verb string

// The reads that a rule can ask for.
const (
	List        Verb = "list"         // a kind, or the part of it within Scope
	Get         Verb = "get"          // one object, straight from etcd
	RunningPods Verb = "running-pods" // a kubelet's /runningpods/
	DesiredPods Verb = "desired-pods" // a kubelet's /pods
	PodProxy    Verb = "pod-proxy"    // an HTTP page of a pod
	PodLog      Verb = "pod-log"      // the tail of a container's log
	WatchLeases Verb = "watch-leases" // the node Leases, sampled over LeaseWatch
	ProbeCaches Verb = "probe-caches" // the pod cache of each API server
	// GetHeader is the metadata of one object of any kind. Only preflight reads it, so no snapshot has one.
	GetHeader Verb = "get-header"
	// KubeletPort is RunningPods with the patience to learn whether the kubelet's port accepts a connection.
	KubeletPort Verb = "kubelet-port"
	// SandboxStops is a kubelet's /metrics, sampled until they show whether it fails to stop a sandbox.
	SandboxStops Verb = "sandbox-stops"
	// ForceDeletes are the pods that `watch` saw removed while they ran. No cluster serves them.
	ForceDeletes Verb = "force-deletes"
	// DeletedNodes are the Nodes that `watch` saw deleted, as they were last. No cluster serves them.
	DeletedNodes Verb = "deleted-nodes"
	// NodeEvidence is what was collected on nodes. No cluster serves it.
	NodeEvidence Verb = "node-evidence"
)

// Need is one read, as a value. Rules state needs; a source meets them.
type Need struct {
	Verb Verb  `json:"verb"`
	Kind *Kind `json:"-"`
	Scope
	// Name is the object, or the node whose kubelet is asked.
	Name string `json:"name,omitempty"`
	Page
	// Type is the kind of a GetHeader.
	Type Type `json:"-"`
	// Object is the JSON that a dry run would create. No snapshot has one.
	Object string `json:"-"`
}

// Scope narrows a list. The zero value is the whole cluster.
type Scope struct {
	Namespace string `json:"namespace,omitempty"`
	Field     string `json:"field,omitempty"`
	Value     string `json:"value,omitempty"`
}

// OnNode selects the pods bound to a node.
func OnNode(node string) Scope { return Scope{Field: "spec.nodeName", Value: node} }

// WithReason selects events by reason.
func WithReason(reason string) Scope { return Scope{Field: "reason", Value: reason} }

// About selects the events of objects with this name.
func About(name string) Scope { return Scope{Field: "involvedObject.name", Value: name} }

// AboutNodes selects the events of all Nodes, also of deleted ones.
func AboutNodes() Scope { return Scope{Field: "involvedObject.kind", Value: Nodes.Name} }

// Contains reports whether a list of this scope would hold the object.
func (s Scope) Contains(object Object) bool {
	if s.Namespace != "" && object.Metadata().Namespace != s.Namespace {
		return false
	}
	return s.Field == "" || fieldValue(object, s.Field) == s.Value
}

// fieldValue is what a field selector compares, for the fields that scopes use.
func fieldValue(object Object, field string) string {
	switch record := object.(type) {
	case *Pod:
		return record.Spec.NodeName
	case *Event:
		switch field {
		case "reason":
			return record.Reason
		case "involvedObject.kind":
			return record.About.Kind
		}
		return record.About.Name
	}
	return ""
}

// Page says which text of a pod to read. Only lines that contain Match are
// kept, so that nothing else of a log reaches a snapshot.
type Page struct {
	Port      int32  `json:"port,omitempty"`
	Path      string `json:"path,omitempty"`
	Container string `json:"container,omitempty"`
	Previous  bool   `json:"previous,omitempty"`
	// Match is a regular expression.
	Match string `json:"match,omitempty"`
}

func (n Need) String() string {
	switch n.Verb {
	case List:
		return "list " + n.Kind.String()
	case Get:
		return fmt.Sprintf("get %s %s", n.Kind, Key(n.Namespace, n.Name))
	case RunningPods, DesiredPods, KubeletPort, SandboxStops:
		return "kubelet of " + n.Name
	case PodProxy:
		return fmt.Sprintf("%s of pod %s", n.Path, Key(n.Namespace, n.Name))
	case PodLog:
		return "log of pod " + Key(n.Namespace, n.Name)
	case WatchLeases:
		return "node Leases"
	case ProbeCaches:
		return "API server caches"
	}
	return string(n.Verb) + " of " + n.Name
}

// Outcome is how a read ended.
type Outcome string

// Only Complete, and Partial within its namespaces, can prove an absence.
const (
	Complete    Outcome = "complete"
	Partial     Outcome = "partial"     // complete for Read.Namespaces only
	Unproven    Outcome = "unproven"    // objects from a file that may have left some out
	NotServed   Outcome = "not-served"  // the cluster does not have this kind
	Forbidden   Outcome = "forbidden"   // RBAC
	NotAsked    Outcome = "not-asked"   // switched off, or not in the dump
	Unsupported Outcome = "unsupported" // a kubelet with its debug handlers off
	Refused     Outcome = "refused"     // the machine is up, but nothing listens
	Failed      Outcome = "failed"
	NotAdmitted Outcome = "not-admitted" // a dry run of an object that the API server would not create
	NameTaken   Outcome = "name-taken"   // a dry run of an object whose name is in use
)

// Read is the result of a Need, apart from the API objects it brought.
type Read struct {
	Outcome Outcome `json:"outcome"`
	// Reason says what went wrong, and what would mend it.
	Reason string `json:"reason,omitempty"`
	Cause  Cause  `json:"cause,omitempty"`
	// Command saves what a dump lacks.
	Command    string   `json:"command,omitempty"`
	Namespaces []string `json:"namespaces,omitempty"`

	Pods   []*Pod           `json:"pods,omitempty"`
	Nodes  []*Node          `json:"nodes,omitempty"`
	Lines  []string         `json:"lines,omitempty"`
	Pulses map[string]Pulse `json:"pulses,omitempty"`
	Caches []Cache          `json:"caches,omitempty"`
	// Unstopped is the result of SandboxStops. No snapshot records that.
	Unstopped bool `json:"-"`
	// Header is the result of GetHeader, and nil if there is no such object.
	Header *Header `json:"-"`
	// Data is the result of a kind of read that a plugin has defined.
	Data json.RawMessage `json:"data,omitempty"`
}

// Covers reports whether the read would have shown every object of a namespace.
func (r Read) Covers(namespace string) bool {
	return r.Outcome == Complete || r.Outcome == NotServed || r.Outcome == Partial && slices.Contains(r.Namespaces, namespace)
}

// Denied reports that we may not ask, as opposed to having asked in vain.
func (r Read) Denied() bool { return r.Outcome == Forbidden || r.Outcome == NotAsked }

// MachineUp reports a kubelet's read that brought nothing, although something answered at the node's IP.
func (r Read) MachineUp() bool { return r.Outcome == Refused || r.Cause.AtTheNode() }

// Declined reports a read that the user chose to go without, as with --kubelets=off.
func (r Read) Declined() bool { return r.Outcome == NotAsked && r.Cause == "" }

// Cache is how one API server's pod cache compares with etcd.
type Cache struct {
	Server string `json:"server"`
	// Error is set if the server could not be measured.
	Error string `json:"error,omitempty"`
	// Revision is the cache's; Behind is set when it is older than a pod that
	// etcd had seconds before.
	Revision string `json:"revision,omitempty"`
	Behind   string `json:"behind,omitempty"`
	// Dead are the pods that the cache lists and etcd does not have.
	Dead []*Pod `json:"dead,omitempty"`
}

// Answer is a source's reply to a Need.
type Answer struct {
	Need
	Read
	// Objects is shared with the State that applies the answer, so a source must not change it afterwards.
	Objects []Object
}
