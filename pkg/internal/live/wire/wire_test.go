package wire

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

type upstreamObject interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

func filler(seed int64) *randfill.Filler {
	words := []string{"", "a", "b", "Ready", "kube-api-access-x", "kubernetes.io/config.mirror", "ünï\x1b"}
	return randfill.NewWithSeed(seed).NilChance(.3).NumElements(0, 3).Funcs(
		func(s *string, c randfill.Continue) { *s = words[c.Intn(len(words))] },
		func(s *corev1.PodConditionType, c randfill.Continue) {
			*s = corev1.PodConditionType(words[c.Intn(len(words))])
		},
		func(s *corev1.NodeConditionType, c randfill.Continue) {
			*s = corev1.NodeConditionType(words[c.Intn(len(words))])
		},
		func(s *corev1.ResourceName, c randfill.Continue) {
			*s = []corev1.ResourceName{"storage", "cpu"}[c.Intn(2)]
		},
		func(t *metav1.Time, c randfill.Continue) { t.Time = time.Unix(1+c.Int63n(4e9), 0) },
		func(t *metav1.MicroTime, c randfill.Continue) { t.Time = time.UnixMicro(1 + c.Int63n(4e15)) },
		func(q *resource.Quantity, c randfill.Continue) {
			*q = *resource.NewQuantity(c.Int63n(1e9), resource.DecimalSI)
		},
		func(v *intstr.IntOrString, c randfill.Continue) { *v = intstr.Parse([]string{"80", "http"}[c.Intn(2)]) },
		func(*metav1.FieldsV1, randfill.Continue) {},
	)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAgreesWithTheStandardDecoder(t *testing.T) {
	schema := state.NewSchema()
	schema.ArgsOf["a"], schema.ConfigKeys["b"], schema.VolumeAttributes["a"] = true, true, true
	for _, kind := range schema.Kinds {
		t.Run(kind.Name, func(t *testing.T) {
			decoder := NewDecoder(kind, schema)
			var pairs [][2]state.Object
			for n := range int64(400) {
				// Each comes twice, so that records share parts.
				original := reflect.New(kind.Upstream).Interface().(upstreamObject)
				filler(n / 2).Fill(original)
				data := must(original.Marshal())

				standard := reflect.New(kind.Upstream).Interface().(upstreamObject)
				want := kind.New()
				if err := standard.Unmarshal(data); err != nil {
					t.Fatal(err)
				}
				if err := json.Unmarshal(must(json.Marshal(standard)), want); err != nil {
					t.Fatal(err)
				}
				schema.Prune(want)

				pairs = append(pairs, [2]state.Object{must(decoder.Decode(data)), want})
				clear(data) // The stream uses its buffer again.
			}
			// Compared last, so that a change to a shared part shows.
			for n, pair := range pairs {
				if got, want := must(json.Marshal(pair[0])), must(json.Marshal(pair[1])); !bytes.Equal(got, want) {
					t.Fatalf("seed %d:\n got %s\nwant %s", n/2, got, want)
				}
			}
		})
	}
}

func encodedList() []byte {
	list := &corev1.PodList{TypeMeta: metav1.TypeMeta{Kind: "PodList", APIVersion: "v1"}, ListMeta: metav1.ListMeta{Continue: "more"}}
	for _, name := range []string{"a", "b", "c"} {
		list.Items = append(list.Items, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}}})
	}
	return must(runtime.Encode(protobuf.NewSerializer(nil, nil), list))
}

func TestATruncatedListIsNeverAShortList(t *testing.T) {
	data := encodedList()
	for size := range len(data) + 1 {
		token := ""
		objects, err := NewDecoder(state.Pods.Kind, state.NewSchema()).
			DecodeList(bytes.NewReader(data[:size]), func(meta metav1.ListMeta) { token = meta.Continue })
		if err == nil && (len(objects) != 3 || token != "more") || err != nil && size == len(data) {
			t.Fatalf("%d of %d bytes gave %d pods, token %q, error %v", size, len(data), len(objects), token, err)
		}
	}
}

func FuzzDecodeList(f *testing.F) {
	f.Add(encodedList())
	schema := state.NewSchema()
	f.Fuzz(func(t *testing.T, data []byte) {
		objects, err := NewDecoder(state.Pods.Kind, schema).DecodeList(bytes.NewReader(data), func(metav1.ListMeta) {})
		if err != nil && objects != nil {
			t.Fatalf("both %d objects and the error %v", len(objects), err)
		}
	})
}
