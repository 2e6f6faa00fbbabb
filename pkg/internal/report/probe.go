package report

import (
	"bytes"
	"fmt"
	"io"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// WriteProbe writes a probe's answer.
func WriteProbe(w io.Writer, format string, result *api.ProbeResult, options Options) error {
	return document(w, format, result, options, func(t terminal) {
		t.prose("", fmt.Sprintf("The result for pod %s is: %s. %s", result.Pod.Key(), result.Result, text.Sentence(result.Reason)))
		if result.Repaired {
			t.prose("", "The pod has been replaced by one that has its redirect.")
		}
	})
}

// document writes something that has one form for people, besides JSON and YAML.
func document[T any](w io.Writer, format string, value T, options Options, forPeople func(terminal)) error {
	return whole(w, func(out *bytes.Buffer) error {
		switch format {
		case "json":
			return writeJSON(out, value, options)
		case "yaml":
			return writeYAML(out, value, options)
		}
		forPeople(terminal{out, options})
		return nil
	})
}
