package report

import (
	"fmt"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

const shownSystems = 4

// examined says what was read, and how many rules ran on it.
func examined(r *api.Report) string {
	var sentences clauses
	if m := r.Manifests; m != nil {
		sentences = append(sentences, fmt.Sprintf("Read %s from the manifests, and checked %d.", text.Count(m.Read, "object"), m.Judged))
		sentences.add(m.PassedOver, fmt.Sprintf("Skipped %s with nothing to apply.", text.Count(m.PassedOver, "file")))
	}
	sentences.add(len(r.PassedOver), fmt.Sprintf("Skipped %s.", text.Count(len(r.PassedOver), "file")))
	objects := objectsRead(r)
	sentences.add(len(objects), fmt.Sprintf("Checked %s.", text.List(objects)))
	sentences = append(sentences, rulesRun(r))
	return strings.Join(append(sentences, systems(r)...), " ")
}

func objectsRead(r *api.Report) []string {
	var parts clauses
	// A cluster without pods is worth a word, because the user may be looking at the wrong one.
	if r.Examined["pods"] == 0 && r.Manifests == nil && len(r.Examined) > 0 {
		parts = append(parts, "0 pods")
	}
	parts.count(r.Examined["pods"], "pod")
	parts.count(r.Examined["nodes"], "node")
	parts.count(r.Examined["kubelets"], "kubelet")
	parts.count(r.Examined["persistentvolumes"], "PV")
	parts.count(r.Examined["ippools"], "IP pool")
	parts.count(r.Examined["nodenetworkconfigs"], "NodeNetworkConfig")
	parts.add(len(r.NodeEvidence), "the evidence of "+text.Count(len(r.NodeEvidence), "node"))
	return parts
}

func rulesRun(r *api.Report) string {
	statuses := map[check.Status]int{}
	for _, coverage := range r.Coverage {
		statuses[coverage.Status]++
	}
	parts := clauses{text.Count(statuses[check.Ran], "rule") + " ran"}
	parts.add(statuses[check.Incomplete], fmt.Sprintf("%d could not be fully checked", statuses[check.Incomplete]))
	parts.add(statuses[check.NotApplicable], fmt.Sprintf("%d did not apply", statuses[check.NotApplicable]))
	return text.List(parts) + "."
}

// systems names the network and storage systems that were seen.
func systems(r *api.Report) []string {
	names := map[check.Area][]string{}
	for _, system := range r.Systems {
		names[system.Area] = append(names[system.Area], system.Name)
	}
	var sentences clauses
	sentences.add(len(names[check.Network]), "The network uses "+someSystems(names[check.Network])+".")
	sentences.add(len(names[check.Storage]), "Storage uses "+someSystems(names[check.Storage])+".")
	return sentences
}

func someSystems(names []string) string {
	if len(names) <= shownSystems+1 {
		return text.List(names)
	}
	return text.Some(names, shownSystems)
}

// checked lists what an all-clear rests on: each plugin of which a rule ran. A skipped rule shows as "3 of 4".
func (t terminal) checked(r *api.Report) error {
	ran, applicable := map[string]int{}, map[string]int{}
	for _, coverage := range r.Coverage {
		plugin, _, _ := strings.Cut(coverage.Rule, ".")
		if coverage.Status == check.Ran {
			ran[plugin]++
		}
		if coverage.Status != check.NotApplicable {
			applicable[plugin]++
		}
	}
	var rows [][]string
	for _, plugin := range t.Catalog {
		if ran[plugin.Name] > 0 {
			const titleWidth = width - len("PLUGIN         RULES RUN  ")
			count := fmt.Sprintf("%d of %d", ran[plugin.Name], applicable[plugin.Name])
			rows = append(rows, []string{plugin.Name, count, strings.Join(text.Wrap(plugin.Title, titleWidth), "\n")})
		}
	}
	if len(rows) == 0 {
		return nil
	}
	fmt.Fprintln(t)
	return t.table([]string{"PLUGIN", "RULES RUN", "TOPIC"}, rows)
}
