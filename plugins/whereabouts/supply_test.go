package whereabouts

import (
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestCapacity(t *testing.T) {
	network := func(name, fields string) fx.Object { return fx.Definition(name, `{"type":"whereabouts",`+fields+`}`) }
	whole := network("macvlan", `"range":"10.1.0.0/24"`)
	counts := func(says string, objects ...fx.Object) rt.Case {
		return rt.Case{Objects: append(objects, leaky, app), Rules: []string{orphan.ID}, Says: `"waiting":0,` + says + "}"}
	}
	other, rival := fx.Pod("other", "node-1"), fx.Pool("10.1.0.0/25").Allocating(6, "other")
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a whole range":        counts(`"size":254,"free":253`, whole),
		"no definition":        counts(`"size":254,"free":253,"atMost":true`),
		"another network_name": counts(`"size":254,"free":253,"atMost":true`, network("macvlan", `"range":"10.1.0.1-10.1.0.9/24","network_name":"blue"`)),
		"bounds and holes":     counts(`"size":15,"free":14`, network("macvlan", `"range":"10.1.0.1-10.1.0.20/24","exclude":["10.1.0.8/30","10.1.0.9","10.1.0.20"]`)),
		"an entry outside":     counts(`"size":10,"free":10`, network("macvlan", `"range":"10.1.0.11-10.1.0.20/24"`)),
		"two definitions":      counts(`"size":15,"free":14`, network("macvlan", `"range":"10.1.0.1-10.1.0.10/24"`), network("b", `"range":"10.1.0.6-10.1.0.15/24"`)),
		"an overlapping pool":  counts(`"size":254,"free":252`, whole, rival, other, fx.Reservation("10.1.0.6", "other")),
		"overlap on purpose":   counts(`"size":254,"free":253`, network("macvlan", `"range":"10.1.0.0/24","enable_overlapping_ranges":false`), rival, other),
		"reservations":         counts(`"size":254,"free":252`, whole, fx.Reservation("10.1.0.5", "app"), fx.Reservation("10.1.0.7", "other"), fx.Reservation("blue-10.1.0.8", "other")),
		"IPv6":                 counts(`"size":9007199254740991,"free":9007199254740990,"atMost":true`, fx.Pool("fd00::/48").Allocating(5, "app")),
		"an unreadable range":  {Objects: rt.Objects{fx.Pool("10.1.0.9/24")}, Rules: []string{orphan.ID}, Says: `"waiting":0}`},
	})
}
