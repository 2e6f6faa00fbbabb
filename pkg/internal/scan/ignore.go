package scan

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/glob"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const ignoreKind = "IgnoreFile"

// IgnoreList is the entries of an ignore file that are still in force.
type IgnoreList []ignoreEntry

// ignoreEntry hides the findings that match all of the selectors that it has.
type ignoreEntry struct {
	Rule    string `json:"rule"`
	Subject string `json:"subject"`
	ID      string `json:"id"`
	Context string `json:"context"`
	Reason  string `json:"reason"`
	Expires string `json:"expires"`

	until time.Time
}

var (
	ignoreFields = []string{"rule", "subject", "id", "context", "reason", "expires"}
	idPrefix     = regexp.MustCompile(`^[0-9a-f]{8,16}$`)
)

// LoadIgnoreList reads an ignore file. Entries that have expired are left out, and told to warn.
func LoadIgnoreList(path string, stdin io.Reader, catalog check.Catalog, now time.Time, warn func(string)) (IgnoreList, error) {
	document, err := input.Document(path, stdin)
	if err != nil {
		return nil, err
	}
	path = input.Name(path)
	var file map[string]json.RawMessage
	var raw []json.RawMessage
	switch {
	case document.APIVersion != "" && document.APIVersion != api.Version && document.Kind == ignoreKind:
		return nil, input.VersionError(path, document.APIVersion, api.Version)
	case document.Kind != "" && document.Kind != ignoreKind, json.Unmarshal(document.JSON, &file) != nil, json.Unmarshal(file["ignore"], &raw) != nil:
		return nil, fmt.Errorf("%s is not an ignore file; it needs a list under `ignore:`, each entry with a reason and a rule, subject or id", path)
	}
	var list IgnoreList
	for i, data := range raw {
		place := fmt.Sprintf("%s, entry %d", path, i+1)
		entry, err := parseIgnoreEntry(data, catalog, func(warning string) { warn("warning: " + place + ": " + warning) })
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", place, err)
		case entry.Expires != "" && !now.Before(entry.until):
			warn(fmt.Sprintf("warning: %s expired on %s, and no longer hides any finding (%s)", place, entry.Expires, entry.Reason))
		default:
			list = append(list, entry)
		}
	}
	return list, nil
}

func parseIgnoreEntry(data json.RawMessage, catalog check.Catalog, warn func(string)) (entry ignoreEntry, err error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) != nil {
		return entry, errors.New("the entry must have fields, such as rule and reason")
	}
	if err := (input.Object{Kind: ignoreKind, JSON: data}).Decode(&entry); err != nil {
		return entry, err
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		// A misspelt field would make the entry hide more, or for longer, than was meant.
		// Notes such as "contact" and "comment" are near to "context", and were allowed before it was.
		near := slices.ContainsFunc(ignoreFields, func(known string) bool {
			return known != "context" && levenshtein.ComputeDistance(name, known) <= len(known)/2
		})
		switch {
		case slices.Contains(ignoreFields, strings.ToLower(name)) && slices.Contains([]string{"null", `""`}, string(fields[name])):
			return entry, fmt.Errorf("%s is empty; give it a value, or remove it", name)
		case slices.Contains(ignoreFields, strings.ToLower(name)):
		case near, entry.Subject == "" && entry.ID == "" && !strings.HasPrefix(name, "x-"):
			return entry, fmt.Errorf("unknown field %q; use %s, or start the name of your own field with x-", name, strings.Join(ignoreFields, ", "))
		case !strings.HasPrefix(name, "x-"):
			warn(fmt.Sprintf("field %q has no effect", name))
		}
	}
	return entry, entry.compile(catalog)
}

func (e *ignoreEntry) compile(catalog check.Catalog) error {
	switch {
	case e.Rule == "" && e.Subject == "" && e.ID == "":
		return errors.New("the entry would hide every finding; give a rule, a subject or an id")
	case strings.TrimSpace(e.Reason) == "":
		return errors.New("the entry has no reason; say why the finding is acceptable")
	case e.ID != "" && !idPrefix.MatchString(e.ID):
		return fmt.Errorf("id %q is not 8 to 16 hex digits; copy it from a report", e.ID)
	}
	if _, err := catalog.Match(e.Rule); e.Rule != "" && err != nil {
		return err
	}
	if day, err := time.Parse(time.DateOnly, e.Expires); err == nil {
		e.until = day.AddDate(0, 0, 1)
		return nil
	}
	var moment state.Time
	if e.Expires != "" && (moment.UnmarshalJSON(check.JSON(e.Expires)) != nil || moment == 0) {
		return fmt.Errorf("expires %q is not a date; write it as 2030-01-31", e.Expires)
	}
	e.until = moment.Std()
	return nil
}

func (e *ignoreEntry) matches(f *check.Finding) bool {
	return (e.Rule == "" || e.Rule == f.Rule || strings.HasPrefix(f.Rule, e.Rule+".")) &&
		strings.HasPrefix(f.ID, e.ID) && glob.Pattern(e.Subject).Matches(f.Subject)
}

// ignoreIndex spares each finding a look at every entry. Its values are positions in the list.
type ignoreIndex struct {
	list IgnoreList
	// byID is keyed by the first digits of an id.
	byID map[string][]int
	// bySubject is keyed by what comes before a subject's first *, and then by what follows its last.
	bySubject map[string]map[string][]int
}

const idDigits = 8

// indexFor leaves out the entries for other contexts, and those that have expired while `watch` ran.
func (list IgnoreList) indexFor(r *api.Report) ignoreIndex {
	index := ignoreIndex{list: list, byID: map[string][]int{}, bySubject: map[string]map[string][]int{}}
	for i, entry := range list {
		start, end := glob.Pattern(entry.Subject).Ends()
		switch {
		case !glob.Pattern(entry.Context).Matches(r.Cluster.Context), entry.Expires != "" && !r.Time.Std().Before(entry.until):
		case entry.ID != "":
			index.byID[entry.ID[:idDigits]] = append(index.byID[entry.ID[:idDigits]], i)
		case index.bySubject[start] == nil:
			index.bySubject[start] = map[string][]int{end: {i}}
		default:
			index.bySubject[start][end] = append(index.bySubject[start][end], i)
		}
	}
	return index
}

// match returns the first entry that hides a finding, or nil.
func (index ignoreIndex) match(f *check.Finding) *ignoreEntry {
	candidates := slices.Clone(index.byID[f.ID[:min(idDigits, len(f.ID))]])
	for length := range len(f.Subject) + 1 {
		byEnd := index.bySubject[f.Subject[:length]]
		for from := length; byEnd != nil && from <= len(f.Subject); from++ {
			candidates = append(candidates, byEnd[f.Subject[from:]]...)
		}
	}
	slices.Sort(candidates)
	for _, i := range candidates {
		if index.list[i].matches(f) {
			return &index.list[i]
		}
	}
	return nil
}

// ignore moves the findings that a list matches to Suppressed.
func (r *Result) ignore(list IgnoreList) {
	if len(list) == 0 {
		return
	}
	index := list.indexFor(r.Report)
	for _, f := range r.narrow(func(f *check.Finding) bool { return index.match(f) != nil }) {
		r.Suppressed = append(r.Suppressed, api.Suppressed{Finding: f, Reason: index.match(&f).Reason})
	}
}
