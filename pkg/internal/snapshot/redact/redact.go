// Package redact rewrites a snapshot so that it names nothing of the cluster, and still gives its findings.
//
// Equal words get equal replacements, and what joins them stays, so that a name
// which is built from others still is. It reads the snapshot as plain JSON, so
// a field that is added later is redacted unless it is known to be harmless.
package redact

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Key leads from a redacted name or address back to the original.
type Key map[string]string

type redactor struct {
	*names
	addresses *addresses
	// fields are the keys of annotations, ConfigMaps and volume attributes that rules read.
	fields map[string]bool
	// learnt are the names in the snapshot, which prose may repeat.
	learnt  map[string]bool
	handles []string
	key     Key
}

// Snapshot redacts an uncompressed snapshot.
func Snapshot(w io.Writer, snapshot []byte, catalog check.Catalog) (Key, error) {
	r := &redactor{names: newNames(), addresses: newAddresses(), fields: map[string]bool{}, learnt: map[string]bool{}, key: Key{}}
	for _, plugin := range catalog {
		r.keep(plugin.Words...)
	}
	schema := catalog.Schema()
	for _, keys := range []map[string]bool{schema.Annotations, schema.ConfigKeys, schema.VolumeAttributes} {
		maps.Copy(r.fields, keys)
	}
	for _, read := range schema.DriverAttributes {
		for _, key := range read.Keys {
			r.fields[key] = true
		}
	}
	if err := eachLine(snapshot, io.Discard, r.learn); err != nil {
		return nil, err
	}
	// Node evidence knows a volume by the hash of its handle.
	for _, handle := range r.handles {
		r.replacements[hashOf(handle)] = hashOf(r.name(handle))
	}
	return r.key, eachLine(snapshot, w, r.rewrite)
}

func hashOf(handle string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(handle))) }

func eachLine(snapshot []byte, w io.Writer, visit visitor) error {
	out := json.NewEncoder(w)
	for line := range bytes.Lines(snapshot) {
		document, err := parse(line)
		if err == nil {
			err = out.Encode(walk(document, position{}, visit))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *redactor) learn(text string, at position) string {
	r.addresses.learn(text)
	switch class := at.classify(text); {
	case at.isKey:
	case !at.userMap && (at.field == "driver" || at.field == "attacher" || at.field == "name" && at.kind == state.CSIDrivers.Name):
		r.keep(text)
	case class == aName:
		for _, run := range nameRun.FindAllString(text, -1) {
			r.learnt[run] = true
		}
		if at.field == "volumeHandle" {
			r.handles = append(r.handles, text)
		}
	}
	return text
}

// bootRecord is the value of state.FencedBoot. Its time must go on matching that of the taint.
var bootRecord = regexp.MustCompile(`^(.*)(\.\d{10})$`)

func (r *redactor) rewrite(text string, at position) string {
	if at.field == state.FencedBoot {
		if parts := bootRecord.FindStringSubmatch(text); parts != nil {
			return r.name(parts[1]) + parts[2]
		}
	}
	switch at.classify(text) {
	case harmless:
		return text
	case prose:
		return r.prose(text)
	case aLabelKey:
		if domain, _, hasDomain := strings.Cut(text, "/"); r.fields[text] || hasDomain && r.knowsDomain(domain) || slices.Contains(commonKeys, text) || r.knowsDomain(text) {
			return text
		}
	}
	return r.name(text)
}

// commonKeys are label keys without a domain that say nothing of their user.
var commonKeys = []string{"app", "k8s-app", "name", "type", "component", "pod-template-hash", "pod-template-generation", "controller-revision-hash", "metadata.name"}

// name replaces every address and every word that is not kept.
func (r *redactor) name(text string) string {
	redacted := r.addresses.replace(text, r.words)
	if redacted != text {
		r.key[redacted] = text
	}
	return redacted
}

var (
	nameRun = regexp.MustCompile(`[\pL\pN]+(?:[.:-]+[\pL\pN]+)*(?:::)?`)
	// pathRun is a nameRun, or several that slashes join.
	pathRun = regexp.MustCompile(`/?` + nameRun.String() + `(?:/` + nameRun.String() + `)*`)
	quoted  = regexp.MustCompile(`"[^"\s]*"`)
)

// prose keeps the plain words, by which rules know a message, and replaces what is or may be a name.
func (r *redactor) prose(text string) string {
	return replaceAround(quoted, text, r.name, func(unquoted string) string {
		return pathRun.ReplaceAllStringFunc(unquoted, func(run string) string {
			if r.learnt[run] || strings.ContainsAny(run, "0123456789.:-/") {
				return r.name(run)
			}
			return run
		})
	})
}

// replaceAround passes a pattern's matches through one function, and the text between them through another.
func replaceAround(pattern *regexp.Regexp, text string, match, rest func(string) string) string {
	var out strings.Builder
	done := 0
	for _, at := range pattern.FindAllStringIndex(text, -1) {
		out.WriteString(rest(text[done:at[0]]) + match(text[at[0]:at[1]]))
		done = at[1]
	}
	return out.String() + rest(text[done:])
}
