package text

import "testing"

func TestSentence(t *testing.T) {
	for clause, want := range map[string]string{
		"":                          "",
		"the pod is gone":           "The pod is gone.",
		"The pod is gone.":          "The pod is gone.",
		"is it off?":                "Is it off?",
		"forbidden: no role":        "Forbidden: no role.",
		"aws-node is not Ready":     "aws-node is not Ready.",
		"pods.json is empty":        "pods.json is empty.",
		"kubectl is not installed":  "kubectl is not installed.",
		"--kubelets=off was given":  "--kubelets=off was given.",
		"shop/db-0 has no replicas": "shop/db-0 has no replicas.",
	} {
		if got := Sentence(clause); got != want {
			t.Errorf("Sentence(%q) = %q, want %q", clause, got, want)
		}
	}
}

func TestList(t *testing.T) {
	for want, items := range map[string][]string{"": nil, "a": {"a"}, "a and b": {"a", "b"}, "a, b and c": {"a", "b", "c"}} {
		if got := List(items); got != want {
			t.Errorf("List(%q) = %q, want %q", items, got, want)
		}
	}
}
