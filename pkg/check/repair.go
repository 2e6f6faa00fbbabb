package check

import (
	"errors"
	"fmt"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Repair is what a rule proposes for one finding. It is only data: `repair`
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
	// NeedsApproval keeps --yes alone from running the repair: a person must type yes, or name it with --only.
	NeedsApproval bool
	// ApprovalReason says why, where the finding's evidence does not.
	ApprovalReason string
	// SafeSteps is how many of the first steps run even without approval, because they only save data.
	SafeSteps int
	// MinAge is how long the finding must have been watched before the first write.
	MinAge time.Duration
}

// Block is why a repair cannot run, and what would change that.
type Block struct {
	Reason string
	// Remedy is what the user can do, in words.
	Remedy string
	// Flags end the block if they are all given. It is empty if no flag can.
	Flags []RequiredFlag
	// Command ends the block, where no flag does.
	Command CommandLine
}

// Blocked returns a repair that cannot run.
func Blocked(reason, remedy string, flags ...RequiredFlag) *Repair {
	return &Repair{Block: &Block{Reason: reason, Remedy: remedy, Flags: flags}}
}

// RequiredFlag is a flag by which the user confirms something that we cannot see.
type RequiredFlag struct {
	Flag  string
	Value string
	// Choices is set instead of Value when the user must pick one.
	Choices []string
	// Hints help to pick, by choice. One for what is not among the Choices says why.
	Hints    map[string]string
	Question string
	// Known are sentences that are shown before the question, to help the user answer it.
	Known []string
	// ImpliedBy is another flag's question. A yes to that one answers this one too.
	ImpliedBy string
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

	// Replacement is for a step that ends a pod.
	Replacement Replacement
	// Reverse plans how to put things back, and returns nil where there is no need. It is called at
	// the end of every repair that has reached this step, also after a failure or Ctrl-C.
	Reverse func(*state.View) *Repair
}

// Replacement is what a rule knows of the pod that takes an evicted one's place. `repair` chooses how the pod ends:
// it starts the replacement first where it can, and waits until that is Available.
type Replacement struct {
	// Sound judges a new pod: nil, a reason to wait such as "has not started yet", or an error made by Fatal. It may be nil.
	Sound func(*state.View, *state.Pod) error
	// OfBrokenDaemon means that the pod is a node's network daemon, and that the finding proves it broken.
	OfBrokenDaemon bool
	// Exclusive names what the pod holds that a second pod cannot have too, such as "the static IP of network shop/lan".
	Exclusive string
	// StartsFirst is set by `repair` where earlier steps start the replacement.
	StartsFirst bool
}

// Write is the content of one request. The target's UID is always a precondition.
type Write struct {
	// Version, if set, must still be the target's resourceVersion.
	Version state.Version
	Patch   []PatchOp
	// Annotations are set by a Patch that has no operations, whether or not the target has any yet.
	Annotations map[string]string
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
