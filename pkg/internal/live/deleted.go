package live

import (
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// deletedNode is a Node as it was last. Its taints and finalizers tell who removed it, and nothing else keeps them.
type deletedNode struct {
	record *state.Node
	at     time.Time
}

type deletedNodes []deletedNode

func (d *deletedNodes) nodes(now time.Time) []*state.Node {
	*d = slices.DeleteFunc(*d, func(deleted deletedNode) bool { return now.Sub(deleted.at) > node.Remembered })
	var records []*state.Node
	for _, deleted := range *d {
		records = append(records, deleted.record)
	}
	return records
}

func (r *rotation) nodeDeleted(record *state.Node) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.deleted = append(r.deleted, deletedNode{record: record, at: time.Now()})
}
