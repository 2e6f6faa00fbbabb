package execute

import (
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestWhatNoRuleMayWrite(t *testing.T) {
	patch := func(op, path, value string) check.Write {
		return check.Write{Patch: []check.PatchOp{{Op: op, Path: path, Value: json.RawMessage(value)}}}
	}
	const policy = "/spec/persistentVolumeReclaimPolicy"
	volumes := state.Volumes.Kind
	for name, c := range map[string]struct {
		action  check.Action
		kind    *state.Kind
		uid     string
		write   check.Write
		refusal string
	}{
		"set Retain":           {action: check.Patch, kind: volumes, uid: "u", write: patch("replace", policy, `"Retain"`)},
		"test for Delete":      {action: check.Patch, kind: volumes, uid: "u", write: patch("test", policy, `"Delete"`)},
		"evict":                {action: check.Evict, kind: state.Pods.Kind, uid: "u"},
		"create without a UID": {action: check.Create, kind: state.NodeLeases.Kind},

		"an unknown kind":        {action: check.Patch, uid: "u", refusal: "is not known"},
		"no UID":                 {action: check.Evict, kind: state.Pods.Kind, refusal: "UID precondition"},
		"delete a volume":        {action: check.Delete, kind: volumes, uid: "u", refusal: "would delete"},
		"delete a claim":         {action: check.Delete, kind: state.Claims.Kind, uid: "u", refusal: "would delete"},
		"delete a node":          {action: check.Delete, kind: state.Nodes.Kind, uid: "u", refusal: "would delete"},
		"delete a namespace":     {action: check.Delete, kind: state.Namespaces.Kind, uid: "u", refusal: "would delete"},
		"the status subresource": {action: check.Patch, kind: volumes, uid: "u", write: check.Write{Subresource: "status"}, refusal: "status"},
		"a status field":         {action: check.Patch, kind: volumes, uid: "u", write: patch("add", "/status/phase", `"Bound"`), refusal: "would edit"},
		"a finalizer":            {action: check.Patch, kind: volumes, uid: "u", write: patch("remove", "/metadata/finalizers/0", ""), refusal: "would edit"},
		"the whole spec":         {action: check.Patch, kind: volumes, uid: "u", write: patch("replace", "/spec", "{}"), refusal: "would edit"},
		"set Delete":             {action: check.Patch, kind: volumes, uid: "u", write: patch("replace", policy, `"Delete"`), refusal: "other than Retain"},
		"remove the policy":      {action: check.Patch, kind: volumes, uid: "u", write: patch("remove", policy, ""), refusal: "other than Retain"},
	} {
		err := (&request{action: c.action, target: state.Ref{UID: c.uid}, write: c.write}).admissible(c.kind)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: %v, want %q", name, err, c.refusal)
		}
	}
}
