package address

import (
	"fmt"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestTheIPsThatAPodStillHas(t *testing.T) {
	const second = `{"name":"shop/lan","ips":["10.1.0.5"]}`
	with := func(defaultIPs string) string {
		return `[{"name":"cni","default":true,"ips":[` + defaultIPs + `]},` + second + `]`
	}
	for name, c := range map[string]struct {
		status         []string
		now, legacy    string
		betweenSandbox bool
		want           string
	}{
		"they agree":                  {status: []string{"10.0.0.1"}, now: with(`"10.0.0.1"`), want: "[10.0.0.1 10.0.0.1 10.1.0.5]"},
		"an earlier sandbox":          {status: []string{"10.0.0.2"}, now: with(`"10.0.0.1"`), want: "[10.0.0.2]"},
		"without the default flag":    {status: []string{"10.0.0.2"}, now: `[{"ips":["10.0.0.1"]},` + second + `]`, want: "[10.0.0.2]"},
		"only the old key is earlier": {status: []string{"10.0.0.2"}, now: with(`"10.0.0.2"`), legacy: with(`"10.0.0.1"`), want: "[10.0.0.2 10.0.0.2 10.1.0.5]"},
		"one IP of two came back":     {status: []string{"10.0.0.1", "fd00::2"}, now: with(`"10.0.0.1","fd00::1"`), want: "[10.0.0.1 fd00::2 10.0.0.1 10.1.0.5]"},
		"no container runs":           {status: []string{"10.0.0.2"}, now: with(`"10.0.0.1"`), betweenSandbox: true, want: "[10.0.0.2 10.0.0.1 10.1.0.5]"},
		"no status":                   {now: with(`"10.0.0.1"`), want: "[10.0.0.1 10.1.0.5]"},
		"no default IP":               {status: []string{"10.0.0.2"}, now: with(``), want: "[10.0.0.2 10.1.0.5]"},
		"another family":              {status: []string{"10.0.0.2"}, now: with(`"fd00::1"`), want: "[10.0.0.2 fd00::1 10.1.0.5]"},
		"a user-defined network":      {status: []string{"10.1.0.5"}, now: with(`"10.0.0.1"`), want: "[10.1.0.5 10.0.0.1 10.1.0.5]"},
	} {
		pod := state.PodNamed("", "", state.UID{})
		pod.Annotations = state.TagsOf(state.Tag{Key: statusKey, Value: c.now}, state.Tag{Key: legacyStatusKey, Value: c.legacy})
		var status state.ReportedStatus
		for _, ip := range c.status {
			status.PodIPs = append(status.PodIPs, state.PodIP{IP: ip})
		}
		if !c.betweenSandbox {
			status.Containers = []state.ContainerStatus{{State: state.ContainerState{Running: &state.Run{}}}}
		}
		pod.Status = status.Pack()
		var got []string
		for _, use := range Of(pod) {
			got = append(got, use.IP.String())
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
