package evidence

import (
	"context"
	"io/fs"
	"net/netip"
	"path"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// Host is the machine that a part is collected from. Nothing in it writes.
type Host interface {
	// Files is the machine's root directory.
	Files() fs.FS
	// KubeletRoot is an absolute path.
	KubeletRoot() (string, error)
	// CNISetup fails if it cannot be known where the runtime reads its CNI configuration.
	CNISetup(context.Context) (CNISetup, error)
	// Mounts are those that the kubelet sees.
	Mounts() ([]MountPoint, error)
	// Sandboxes includes the stopped ones.
	Sandboxes(context.Context) ([]Sandbox, error)
	// Redirects says, by sandbox id, whether there is a redirect rule. It leaves out those that cannot be determined.
	Redirects(context.Context) (map[string]bool, error)
	// Addresses are those of every interface, in every network namespace.
	Addresses() ([]netip.Addr, error)
}

// MountPoint is one line of the mount table.
type MountPoint struct {
	Path     string
	ReadOnly bool
	// FilesystemReadOnly is the state of the filesystem under the mount. It is all that changes when the kernel stops writes after an error.
	FilesystemReadOnly bool
}

// InFiles turns an absolute path into a name within Host.Files.
func InFiles(absolute string) string { return strings.TrimPrefix(path.Clean(absolute), "/") }

// Part is one kind of evidence.
type Part struct {
	// Name is its key in a Document, and never changes.
	Name    string
	collect func(context.Context, Host) (json.RawMessage, error)
}

// PartOf is a Part with typed access to its content.
type PartOf[T any] struct{ *Part }

// Define declares a part. All that collect returns leaves the node, so it must hold only what rules read.
func Define[T any](name string, collect func(context.Context, Host) (T, error)) PartOf[T] {
	return PartOf[T]{&Part{Name: name, collect: func(ctx context.Context, host Host) (json.RawMessage, error) {
		content, err := collect(ctx, host)
		return check.JSON(content), err
	}}}
}

var parts = state.NewSlot[*Part]()

// Provide has `collect` gather the part.
func (p *Part) Provide() state.Provision {
	return func(schema *state.Schema) {
		if !slices.Contains(parts.In(schema), p) {
			parts.Provide(p)(schema)
		}
	}
}

// Inputs is what a rule that reads the part declares.
func (p *Part) Inputs() check.Inputs {
	return Inputs().With(check.Inputs{Verbs: []state.Verb{p.verb()}})
}

func (p *Part) verb() state.Verb { return state.NodeEvidence + "/" + state.Verb(p.Name) }

// Inputs is what this package reads.
func Inputs() check.Inputs {
	return check.Inputs{OnDemand: []*state.Kind{state.Nodes.Kind, state.Pods.Kind, state.NodeLeases.Kind}, Verbs: []state.Verb{state.NodeEvidence}}
}

// Of returns the part of a node's evidence. One that the evidence lacks is a gap.
func (p PartOf[T]) Of(v *state.View, n *Node) (T, bool) {
	content, decoded := n.decoded[p.Part].(T)
	if decoded {
		return content, true
	}
	raw, collected := n.document.Parts[p.Name]
	switch failure, failed := n.document.Failures[p.Name]; {
	case failed:
		v.Gap("the node evidence of %s does not include its %s: %s", n.Name, p.Name, failure)
	case !collected && n.Local:
	case !collected, string(raw) == "null", json.Unmarshal(raw, &content) != nil:
		v.Gap("the %s part of the node evidence of %s is missing or damaged; collect it again", p.Name, n.Name)
	default:
		n.decoded[p.Part] = content
		return content, true
	}
	return content, false
}

// Collect reads the parts that some rules declare, or with no rules all that the schema has.
// The sandboxes come last, because the other parts claim that some sandbox exists.
func Collect(ctx context.Context, host Host, schema *state.Schema, rules []*check.Rule, into *Document) {
	into.Parts, into.Failures = map[string]json.RawMessage{}, map[string]string{}
	wanted := slices.DeleteFunc(slices.Clone(parts.In(schema)), func(part *Part) bool {
		return rules != nil && !slices.ContainsFunc(rules, func(rule *check.Rule) bool { return slices.Contains(rule.Inputs.Verbs, part.verb()) })
	})
	for _, part := range append(wanted, Sandboxes.Part) {
		if content, err := part.collect(ctx, host); err != nil {
			into.Failures[part.Name] = text.OneLine(err.Error())
		} else {
			into.Parts[part.Name] = content
		}
	}
}
