// Package steps has the ready steps of a repair: evict a pod, take it out of its ReplicaSet and put it back, fence a node, lift the fence, and make a PV keep its data.
package steps
