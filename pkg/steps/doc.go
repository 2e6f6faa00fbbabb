// Package steps has the ready steps of a repair: evict a pod, fence a node, lift the fence, and make a PV keep its data.
package steps
