package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Repair is what a rule proposes for one finding. It is only data: pkg/repair
// guards it, has it confirmed and makes the writes.
type Repair struct {
	Title string
	Steps []Step
	// Block, if set, says why there are no steps to take now.
	Block *Block
	// Group joins the repairs of several findings into one, such as a pool's.
	Group string
	// Series names repairs that run by Order and stop at the first failure.
	Series string
	Order  int
	// NodeWide repairs reach beyond a namespace, so -n blocks them.
	NodeWide bool
	// Named repairs run under --yes only when --only names them. Until then,
	// their first Unnamed steps run alone.
	Named   bool
	Unnamed int
	// Doubt says why a Named repair needs a person's judgement, where its evidence does not.
	Doubt string
	// MinAge is how long the finding must have been watched before the first write.
	MinAge time.Duration
}

// Block is why a repair cannot run, and what would change that.
type Block struct {
	Reason string
	// Lift is what the user can do, in words.
	Lift string
	// Asks are the attestations that lift the block, if any can.
	Asks []Ask
	// Command is a command that lifts the block, where no attestation does.
	Command string
}

// Blocked returns a repair that cannot run.
func Blocked(reason, lift string, asks ...Ask) *Repair {
	return &Repair{Block: &Block{Reason: reason, Lift: lift, Asks: asks}}
}

// Ask is a flag by which the user vouches for something we cannot see.
type Ask struct {
	Flag  string
	Value string
	// Choices is set instead of Value when the user must pick one.
	Choices []string
	// Hints help to pick, by choice. One for what is not among the Choices says why.
	Hints    map[string]string
	Question string
}

// Action is a kind of step.
type Action string

// The primitives that repairs are built from.
const (
	Patch  Action = "patch"
	Delete Action = "delete"
	Create Action = "create"
	Evict  Action = "evict"
	Wait   Action = "wait"
)

// Step is one action on one object.
type Step struct {
	Action Action
	Target state.Ref
	// Item is the part of the target that is changed, such as one address.
	Item      string
	Why, Risk string
	// Affects lists other objects that the step will remove.
	Affects []state.Ref
	Effect  Effect
	// Locks are the Leases to hold. Consecutive steps with locks run under one
	// hold, in batches, and patches of one object within a batch are joined.
	Locks []state.Ref

	// Prepare builds the write from reads made just before it is sent. It returns
	// nil if the step's work is already done, and an error if the world has
	// changed so that the step must not be taken. A Wait has none.
	Prepare func(*state.View) (*Write, error)
	// Done is polled after the write until it returns nil, or an error made by
	// Fatal, or time is up. Patience is added to the time allowed.
	Done     func(*state.View) error
	Patience time.Duration
}

// Write is the content of one request. The target's UID is always a precondition.
type Write struct {
	// Version, if set, must still be the target's resourceVersion.
	Version string
	Patch   []PatchOp
	// Subresource is where a Patch goes, if not to the object itself.
	Subresource string
	// GraceSeconds is how long a pod gets to stop. It is never sent as 0.
	GraceSeconds int64
	// Object is what a Create creates.
	Object json.RawMessage
	// Replaces goes into the journal: what the write overwrites or removes.
	Replaces json.RawMessage
}

// PatchOp is one operation of a JSON patch.
type PatchOp struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Pointer builds a JSON pointer from unescaped parts.
func Pointer(parts ...string) string {
	var pointer strings.Builder
	for _, part := range parts {
		pointer.WriteString("/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(part))
	}
	return pointer.String()
}

// JSON encodes a value of ours, which cannot fail.
func JSON[T any](value T) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// Effect tells the guards what a step does beyond its action. Every eviction or
// deletion of a pod is guarded whatever it says.
type Effect struct {
	// Release is set when an address or a disk is given up for reuse.
	Release *Release
	// Survivor is the pod that --keep chose over the one being evicted.
	Survivor *state.Ref
	// Announces is set on a step that only tells other runs of this one. A repair
	// that gets no further is not a failure, and a dry run goes on past it. Later
	// writes are refused once its Prepare has something to write again.
	Announces bool
	// Retains is set on the step that makes its target PV keep its data.
	Retains bool
	// Binds is the claim that the step binds its target PV to.
	Binds *state.Ref
	// Fences and Unfences are set when the target node's out-of-service taint changes.
	Fences, Unfences bool
}

// Release describes who might still hold what is released.
type Release struct {
	// Address releases may be forced past nodes that cannot be inspected.
	Address bool
	// Node is the one node that could hold it; empty if any could.
	Node string
	// Holder is the pod, as namespace/name, that it was given to. SpareUID is
	// an incarnation of that pod which is known to hold something else.
	Holder   string
	SpareUID string
	// Claims are the claims, as namespace/name, through which a pod would hold a disk.
	Claims []string
}

type fatal struct{ error }

// Fatal ends the wait for a step: what it waits for will not come.
func Fatal(format string, args ...any) error { return fatal{fmt.Errorf(format, args...)} }

// IsFatal reports an error made by Fatal.
func IsFatal(err error) bool {
	_, ok := errors.AsType[fatal](err)
	return ok
}

// ErrUnknown is what a step returns while a read it needs is pending or has failed.
var ErrUnknown = errors.New("could not be read")

// FlagKeep is the flag that chooses which pod survives a clash.
const FlagKeep = "--keep"
