package hostlocal

import (
	"net/netip"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
)

func TestUsableIPsFollowTheConfiguration(t *testing.T) {
	subnet := netip.MustParsePrefix("10.244.1.0/24")
	for ipam, want := range map[string]int64{
		`{"subnet": "10.244.1.0/24"}`: 253,
		`{"subnet": "10.244.1.0/24", "rangeStart": "10.244.1.10", "rangeEnd": "10.244.1.19"}`:                                              10,
		`{"subnet": "10.244.1.0/24", "rangeEnd": "10.244.1.19"}`:                                                                           18,
		`{"subnet": "10.244.1.0/24", "gateway": "10.0.0.1"}`:                                                                               254,
		`{"ranges": [[{"subnet": "10.244.1.0/24", "rangeEnd": "10.244.1.5"}, {"subnet": "10.244.1.0/24", "rangeStart": "10.244.1.250"}]]}`: 9,
	} {
		var settings callerSettings
		if err := json.Unmarshal([]byte(`{"ipam": `+ipam+`}`), &settings); err != nil {
			t.Fatal(err)
		}
		n := network{Bounds: settings.bounds()}
		if got := n.usable(subnet).Size(); got != want {
			t.Errorf("%s: got %d, want %d", ipam, got, want)
		}
	}
}

func TestAFileIsNotFreeThoughNoPodShowsIt(t *testing.T) {
	proof := storeWith(file("10.244.1.2", rt.SandboxID(web), time.Hour, ""), file("10.244.1.9", goneID, time.Minute, ""))
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a recent file": {Objects: rt.Objects{web}, Evidence: rt.Objects{proof}, Says: `"size":253,"free":251}`},
	})
}
