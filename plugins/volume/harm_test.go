package volume

import (
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
)

func TestTheHarmOfTwoUsers(t *testing.T) {
	const reading = "persistentVolumeClaim: {claimName: data, readOnly: true}"
	harmless := []string{}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a block disk": {Objects: with(first, second), Want: []string{"critical volume.double-mount" + vol1}, Harms: []string{"two-writers volume.double-mount"}},
		"ReadWriteOncePod": {
			Objects: with(data.With("spec: {accessModes: [ReadWriteOncePod]}"), first, second),
			Want:    []string{"critical volume.rwop-shared" + vol1}, Harms: []string{"two-writers volume.rwop-shared"},
		},

		"only readers": {Objects: with(first.Mounting(reading), second.Mounting(reading)), Want: []string{"warning volume.double-mount" + vol1}, Harms: harmless},
		"a file share": {Objects: with(backedBy("nfs: {server: filer, path: /a}"), first, second), Want: []string{"warning volume.double-mount nfs:filer:/a"}, Harms: harmless},
	})
}
