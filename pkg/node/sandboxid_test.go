package node

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyAPauseContainersCgroupGivesASandboxID(t *testing.T) {
	id := strings.Repeat("ab", 32)
	for _, c := range []struct {
		container, cgroup string
		found             bool
	}{
		{"", "/kubepods/besteffort/pod1234/" + id, true},
		{"", "/kubepods.slice/kubepods-pod1234.slice/cri-containerd-" + id + ".scope", true},
		{"POD", "/kubepods.slice/kubepods-pod1234.slice/crio-" + id + ".scope", true},
		{"", "/kubepods.slice/kubepods-pod1234.slice/crio-conmon-" + id + ".scope", false},
		{"", "/kubepods/besteffort/pod1234", false},
		{"app", "/kubepods/besteffort/pod1234/" + id, false},
	} {
		page := fmt.Sprintf("container_start_time_seconds{container=%q,id=%q,namespace=\"shop\",pod=\"web\"} 1.7e+09\n", c.container, c.cgroup)
		got, err := parseSandboxes(strings.NewReader(page))
		if found := len(got) == 1 && got[0].ID == id && got[0].Key() == "shop/web"; err != nil || found != c.found {
			t.Errorf("%s: got %+v, %v", page, got, err)
		}
	}
}
