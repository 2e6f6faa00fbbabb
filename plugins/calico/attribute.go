package calico

import (
	"slices"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// attribute says who holds an address. There is one for every pod, so that of an ordinary
// pod is packed. Any other is kept as it came. The fields are exported so that equal parts are kept once.
type attribute struct {
	Namespace, Pod string
	// Sandbox is the end of the handle. It is set only if the attribute is packed.
	Sandbox state.HexID
	// Created is the timestamp of a packed attribute in Unix nanoseconds, or 0 if it has none.
	Created int64
	// Rest is the whole of an attribute that is not packed. Of a packed one it has only
	// the node and the start of the handle, which its neighbours share. It is nil in the zero value.
	Rest *attributeJSON
}

// podFields are all that the entry of an ordinary pod has.
var podFields = []string{"namespace", "pod", "node", "timestamp"}

// timestampLayout is that of time.Time.String, for UTC.
const timestampLayout = "2006-01-02 15:04:05.999999999 +0000 UTC"

func newAttribute(handle string, secondary map[string]string) attribute {
	return attributeJSON{Handle: handle, Secondary: tagsOf(secondary)}.pack(attribute{})
}

// pack shares the Rest of a packed neighbour, if that is the same.
func (raw attributeJSON) pack(neighbour attribute) attribute {
	a := attribute{Namespace: raw.Secondary.Get("namespace"), Pod: raw.Secondary.Get("pod")}
	cut := strings.LastIndex(raw.Handle, ".") + 1
	id, plainID := state.ParseHexID(raw.Handle[cut:])
	created, plainTime := parseTimestamp(raw.Secondary)
	if !plainID || !plainTime || !raw.isOrdinary() {
		a.Rest = new(raw)
		return a
	}
	a.Sandbox, a.Created, a.Rest = id, created, neighbour.Rest
	start, node := raw.Handle[:cut], raw.Secondary.Get("node")
	if !neighbour.isPacked() || neighbour.Rest.Handle != start || neighbour.node() != node {
		a.Rest = &attributeJSON{Handle: strings.Clone(start), Secondary: state.Tags{}.With("node", node)}
	}
	return a
}

// parseTimestamp returns false if the number would not give the same text back.
func parseTimestamp(secondary state.Tags) (int64, bool) {
	text, present := secondary.Lookup("timestamp")
	if !present {
		return 0, true
	}
	parsed, err := time.Parse(timestampLayout, text)
	nanoseconds := parsed.UnixNano()
	return nanoseconds, err == nil && nanoseconds != 0 && formatTimestamp(nanoseconds) == text
}

func formatTimestamp(nanoseconds int64) string {
	return time.Unix(0, nanoseconds).UTC().Format(timestampLayout)
}

// isOrdinary reports a pod's entry that has nothing which packing would lose.
func (raw attributeJSON) isOrdinary() bool {
	switch {
	case !raw.isPods(), len(raw.unknownToAPod()) > 0, raw.ReleasedAt != "":
		return false
	case strings.Contains(raw.Handle, "\r"):
		return false
	}
	return raw.Secondary.Get("node") != ""
}

func (raw attributeJSON) isPods() bool {
	fields := raw.Secondary
	ofVM := strings.Contains(raw.Handle, ".vmi.") || fields.Get("vmi-name") != "" || raw.Alternate.Len() > 0
	namesPod := fields.Get("pod") != "" && fields.Get("namespace") != ""
	if !namesPod || ofVM {
		return false
	}
	return fields.Get("type") == "" && raw.Handle != ""
}

func (raw attributeJSON) unknownToAPod() []string {
	var unknown []string
	for _, field := range raw.Secondary.Keys() {
		if !slices.Contains(podFields, field) {
			unknown = append(unknown, field)
		}
	}
	return unknown
}

func tagsOf(fields map[string]string) state.Tags {
	var tags []state.Tag
	for key, value := range fields {
		tags = append(tags, state.Tag{Key: key, Value: value})
	}
	return state.TagsOf(tags...)
}

func (a attribute) unpack() attributeJSON {
	if !a.isPacked() {
		return a.rest()
	}
	fields := map[string]string{"namespace": a.Namespace, "pod": a.Pod, "node": a.node()}
	if a.Created != 0 {
		fields["timestamp"] = a.timestamp()
	}
	return attributeJSON{Handle: a.handle(), Secondary: tagsOf(fields)}
}

// MarshalJSONTo writes the attribute as Calico has it.
func (a attribute) MarshalJSONTo(out *jsontext.Encoder) error {
	return jsonv2.MarshalEncode(out, a.unpack())
}

func (a attribute) isPacked() bool { return !a.Sandbox.IsZero() }

func (a attribute) rest() attributeJSON {
	if a.Rest == nil {
		return attributeJSON{}
	}
	return *a.Rest
}

func (a attribute) handle() string { return a.rest().Handle + a.Sandbox.String() }

// handleID cuts off what a migration bug appended.
func (a attribute) handleID() string { return string(a.appendHandleID(nil)) }

func (a attribute) appendHandleID(text []byte) []byte {
	start, _, _ := strings.Cut(a.rest().Handle, "\r")
	return a.Sandbox.Append(append(text, start...))
}

// sandbox is the end of a pod's handle, after the network's name.
func (a attribute) sandbox() string {
	id := a.handleID()
	return id[strings.LastIndex(id, ".")+1:]
}

// network returns the start of a pod's handle, unless that is of the form NAMESPACE.POD or has no dot.
func (a attribute) network() (string, bool) {
	// This is the whole handle, or all but the sandbox of a packed one.
	start, _, _ := strings.Cut(a.rest().Handle, "\r")
	dot := strings.LastIndex(start, ".")
	if !a.isPods() || dot < 0 {
		return "", false
	}
	byPodName := strings.HasPrefix(start, a.Namespace) && a.handleID() == a.Namespace+"."+a.Pod
	return start[:dot], !byPodName
}

func (a attribute) node() string { return a.rest().Secondary.Get("node") }

func (a attribute) timestamp() string {
	if a.Created != 0 {
		return formatTimestamp(a.Created)
	}
	return a.rest().Secondary.Get("timestamp")
}

// podKey is the pod as namespace/name.
func (a attribute) podKey() string { return state.Key(a.Namespace, a.Pod) }

// isPods leaves out tunnels, Windows' reserved addresses, LoadBalancers and VMs, none of which a pod's absence frees.
func (a attribute) isPods() bool { return a.isPacked() || a.rest().isPods() }

// unknownToAPod returns the fields that the entry of an ordinary pod does not have.
func (a attribute) unknownToAPod() []string { return a.rest().unknownToAPod() }

// cooling reports an address that has been freed, and rests before it is queued.
func (a attribute) cooling() bool { return a.rest().ReleasedAt != "" && a.rest().Handle == "" }
