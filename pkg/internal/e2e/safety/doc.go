// Package safety runs `repair` on seeded random scenarios on real kubelets, and judges it by
// what happened to bytes, sandboxes and replicas, in its namespace and in others.
// It imports none of the product, so that a mistake in the product's model of Kubernetes is not
// repeated here. Run it with `make test-safety`.
package safety
