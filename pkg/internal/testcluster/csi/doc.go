// Package csi is a small CSI driver for real test nodes. Its disks are ext4 images, and each node
// reaches one through a loop device of its own, so that two writers really corrupt it. It runs in
// the test's process, beside the real external-attacher. It needs Linux, and is no stable API.
package csi
