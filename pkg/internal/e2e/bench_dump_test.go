//go:build bench

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// BenchmarkDump scans one list as `kubectl get` prints it, with planted hazards, at two sizes.
func BenchmarkDump(b *testing.B) {
	u := newUser(b)
	for _, format := range []string{"json", "yaml"} {
		var contenders []*contender
		for _, c := range []crowd{{pods: 1500}, {pods: 15000}} {
			path := u.path(fmt.Sprintf("%d.%s", c.pods, format))
			want := writeDump(b, path, c, format == "yaml")
			info, err := os.Stat(path)
			must(b, err)
			contenders = append(contenders, u.scanning(fmt.Sprintf("%d pods, %d MB", c.pods, info.Size()/1e6), 1, want, "--from", path, "--assume-complete"))
		}
		compare(b, "One "+format+" list", min(*benchRounds, 3), contenders...)
	}
}

func writeDump(b *testing.B, path string, c crowd, asYAML bool) (want []string) {
	objects := map[string][]byte{}
	keep := func(key string, object runtime.Object) { objects[key] = []byte(fx.JSON(object)) }
	c.each(keep)
	sick := &sickness{crowd: c, meshedPerFailure: 250, builtIn: keep, custom: func(key string, object fx.Object) { objects[key] = []byte(fx.JSON(object)) }}
	sick.plant()

	file, err := os.Create(path)
	must(b, err)
	out := bufio.NewWriter(file)
	head, separator, tail := "{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n", ",\n", "\n    ],\n    \"kind\": \"List\"\n}\n"
	if asYAML {
		head, separator, tail = "apiVersion: v1\nitems:\n", "", "kind: List\n"
	}
	for _, object := range objects {
		var item bytes.Buffer
		if asYAML {
			text, err := yaml.JSONToYAML(slices.Concat([]byte("["), object, []byte("]")))
			must(b, err)
			item.Write(text)
		} else {
			must(b, json.Indent(&item, object, "        ", "    "))
		}
		fmt.Fprint(out, head, item.String())
		head = separator
	}
	fmt.Fprint(out, tail)
	must(b, out.Flush())
	must(b, file.Close())
	return sick.want
}
