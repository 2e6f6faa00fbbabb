package storage_test

var tridentExamples = []example{
	mounting("trident.tracking-file-missing", trident, "rpc error: code = FailedPrecondition desc = open /var/lib/trident/tracking/pv-1.json: no such file or directory").proved(),
	mounting("trident.multipath", trident, internal+"failed to stage volume: multipathd is not running"),
	mounting("trident.multipath", trident, internal+"failed to stage volume: multipath device not found when it is expected for LUN 0"),
	provisioning("trident.no-backend", trident, "rpc error: code = Unknown desc = no available backends for storage class standard").proved(),
	attaching("trident.node-unknown", trident, "rpc error: code = NotFound desc = node node-1 was not found"),
	mounting("trident.nfs-mount", trident, internal+"error mounting NFS volume 10.0.0.5:/trident_pvc_1 on mountpoint /var/lib/kubelet/mnt: exit status 32").says("mount 10.0.0.5:/trident_pvc_1 manually"),
}
