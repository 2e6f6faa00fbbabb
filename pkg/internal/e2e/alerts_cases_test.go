package e2e

import (
	"fmt"
	"maps"
	"slices"
)

// monitor is the labels of a scrape target, and gives the series that it serves.
type monitor labelSet

var (
	replicaOne = monitor{"cluster": "prod", "job": "kubectl-safety", "instance": "one"}
	replicaTwo = monitor{"cluster": "prod", "job": "kubectl-safety", "instance": "two"}
	// bystander is another cluster, which is healthy and must hide nothing.
	bystander = monitor{"cluster": "other", "job": "kubectl-safety", "instance": "one"}.watching(throughout)
	pushed    = monitor{"cluster": "prod", "job": "kubectl-safety"}
)

func (m monitor) series(s span, name string, labels labelSet, value int) inputSeries {
	return s.series("kubectl_safety_"+name, labelSet(m).with(labels), value)
}

// scanning is complete scans, one in each period of minutes.
func (m monitor) scanning(s span, period int) []inputSeries {
	return []inputSeries{
		{Series: "kubectl_safety_scan_timestamp_seconds" + labelSet(m).String(), Values: s.values(func(minute int) int { return minute / period * period * 60 })},
		m.series(s, "scan_complete", nil, 1), m.series(s, "inspected_nodes", nil, 3),
		m.series(s, "rule_status", labelSet{"rule": "identity.duplicate", "status": "ran"}, 1),
	}
}

func (m monitor) watching(s span) []inputSeries {
	return append(m.scanning(s, 1), m.series(s, "watch_connected", nil, 1))
}

// unconnected is a watch that serves metrics, and has had no first scan.
func (m monitor) unconnected(s span) []inputSeries {
	return []inputSeries{m.series(s, "watch_connected", nil, 0), m.series(s, "scan_complete", nil, 0)}
}

// withoutKubelets is a watch that reads the API, and gets answers from this many kubelets, which is not all.
func (m monitor) withoutKubelets(answering int) []inputSeries {
	return []inputSeries{
		m.scanning(throughout, 1)[0], m.series(throughout, "watch_connected", nil, 1), m.series(throughout, "scan_complete", nil, 0),
		m.series(throughout, "inspected_nodes", nil, answering),
		m.series(throughout, "rule_status", labelSet{"rule": "identity.duplicate", "status": "incomplete"}, 1),
	}
}

// listing is the two series of a finding.
func (m monitor) listing(s span, finding labelSet) []inputSeries {
	return []inputSeries{
		m.series(s, "finding_info", finding.with(labelSet{"harm": ""}), 1),
		m.series(s, "finding_harm", labelSet{"id": finding["id"], "harm": finding["harm"]}, 1),
	}
}

func (m monitor) counting(s span, finding labelSet, count int) []inputSeries {
	return []inputSeries{m.series(s, "findings", labelSet{"rule": finding["rule"], "severity": finding["severity"]}, count)}
}

// finding is the only one of its rule.
func (m monitor) finding(s span, finding labelSet) []inputSeries {
	return append(m.listing(s, finding), m.counting(s, finding, 1)...)
}

// flood is 800 findings, of which one is listed.
func (m monitor) flood(finding labelSet) []inputSeries {
	omitted := m.series(throughout, "findings_omitted", groupLabels(finding), 799)
	return slices.Concat(m.listing(throughout, finding), m.counting(throughout, finding, 800), []inputSeries{omitted})
}

func (m monitor) opening(minute int, finding labelSet) []inputSeries {
	labels := labelSet(m).with(labelSet{"rule": finding["rule"], "severity": finding["severity"]})
	return []inputSeries{{Series: "kubectl_safety_findings_opened_total" + labels.String(), Values: fmt.Sprintf("0x%d 1x%d", minute-1, lastMinute)}}
}

func groupLabels(finding labelSet) labelSet {
	return labelSet{"rule": finding["rule"], "severity": finding["severity"], "harm": finding["harm"]}
}

func pageFor(labels labelSet) labelSet {
	return labels.with(labelSet{"alertname": "KubectlSafetyCritical", "cluster": "prod", "severity": "critical"})
}

func warningFor(name string, labels labelSet) labelSet {
	return labelSet{"alertname": "KubectlSafety" + name, "cluster": "prod", "severity": "warning"}.with(labels)
}

func alertCases() map[string]alertCase {
	cases := findingCases()
	maps.Copy(cases, blindCases())
	maps.Copy(cases, kubeletCases())
	return cases
}

func findingCases() map[string]alertCase {
	db := labelSet{"namespace": "shop", "object": "pod/shop/db-0", "node": "node-1"}
	duplicate := db.with(labelSet{"id": "1", "rule": "identity.duplicate", "severity": "critical", "harm": "runs-twice"})
	deadNode := db.with(labelSet{"id": "2", "rule": "identity.stranded", "severity": "warning", "harm": "dead-node"})
	notReady := deadNode.with(labelSet{"harm": "other"})
	fenced := labelSet{"id": "3", "rule": "volume.out-of-service-live", "severity": "warning", "harm": "other", "object": "node/node-1", "node": "node-1"}
	locked := labelSet{"id": "4", "rule": "calico.locked", "severity": "critical", "harm": "other", "object": "clusterinformation/default"}
	replacing := db.with(labelSet{"id": "5", "rule": "replacement.unfinished", "severity": "info", "harm": "other"})
	noNode := labelSet{"node": ""}

	healthy, incident := slices.Concat(replicaOne.watching(throughout), bystander), span{10, 20}
	var shortLived []inputSeries
	for i := range 6 {
		shortLived = append(shortLived, replicaOne.listing(span{10 * i, 10*i + 9}, notReady.with(labelSet{"id": fmt.Sprint(i)}))...)
	}
	// These are scraped without honor_labels, by a job that gives each target the namespace and node of its pod.
	var renamed []inputSeries
	for _, replica := range []monitor{replicaOne, replicaTwo} {
		own := labelSet{"namespace": "monitoring", "node": "host-" + replica["instance"]}
		target := monitor(labelSet(replica).with(own))
		renamed = slices.Concat(renamed, target.watching(throughout), target.finding(incident, locked),
			target.finding(incident, duplicate.with(own).with(labelSet{"exported_namespace": "shop", "exported_node": "node-1"})))
	}

	return map[string]alertCase{
		"two replicas give one page, which ends with its finding": {
			slices.Concat(healthy, replicaTwo.watching(throughout), replicaOne.finding(incident, duplicate), replicaTwo.finding(incident, duplicate), replicaOne.opening(10, duplicate)),
			map[int][]labelSet{9: nil, 10: {pageFor(duplicate)}, 15: {pageFor(duplicate)}, 21: nil, 26: nil, 90: nil},
		},
		"a blind replica's finding counts only until another sees the whole cluster": {
			slices.Concat(bystander, replicaTwo.unconnected(throughout), replicaTwo.finding(throughout, duplicate), replicaOne.watching(span{3, lastMinute})),
			map[int][]labelSet{2: {pageFor(duplicate)}, 4: nil, 90: nil},
		},
		"a warning with a harm pages, and only that": {
			slices.Concat(healthy, replicaOne.finding(span{10, lastMinute}, deadNode)),
			map[int][]labelSet{9: nil, 10: {pageFor(deadNode)}, 40: {pageFor(deadNode)}, 80: {pageFor(deadNode)}},
		},
		"planned steps and a node that is only NotReady do not page": {
			slices.Concat(healthy, replicaOne.finding(throughout, fenced), replicaOne.finding(throughout, replacing), replicaOne.finding(span{0, 20}, notReady)),
			map[int][]labelSet{1: nil, 29: nil, 30: {warningFor("Warning", fenced.with(noNode))}, 80: {warningFor("Warning", fenced.with(noNode))}},
		},
		"without honor_labels": {renamed, map[int][]labelSet{10: {pageFor(duplicate), pageFor(locked)}, 21: nil}},
		"beyond the limit": {
			slices.Concat(healthy, replicaOne.flood(deadNode), replicaOne.flood(fenced)),
			map[int][]labelSet{
				1: {pageFor(deadNode), pageFor(groupLabels(deadNode))},
				30: {
					pageFor(deadNode), pageFor(groupLabels(deadNode)),
					warningFor("Warning", fenced.with(noNode)), warningFor("Warning", groupLabels(fenced)),
				},
			},
		},
		"between two scrapes": {
			slices.Concat(healthy, replicaOne.counting(throughout, duplicate, 0), replicaOne.opening(10, duplicate)),
			map[int][]labelSet{9: nil, 11: {pageFor(labelSet{"rule": "identity.duplicate", "transient": "true"})}, 30: nil},
		},
		"warnings of which none lasts": {
			slices.Concat(healthy, shortLived, replicaOne.counting(span{0, 59}, notReady, 1)),
			map[int][]labelSet{29: nil, 30: {warningFor("Warning", labelSet{"rule": "identity.stranded"})}, 60: nil},
		},
		"a restart of the monitor resolves nothing": {
			slices.Concat(bystander, replicaOne.watching(span{0, 10}), replicaOne.finding(span{0, 10}, duplicate), replicaTwo.watching(span{14, lastMinute})),
			map[int][]labelSet{10: {pageFor(duplicate)}, 13: {pageFor(duplicate)}, 14: nil},
		},
		"a Pushgateway keeps a resolved finding": {
			slices.Concat(pushed.scanning(throughout, 15), pushed.listing(throughout, duplicate), pushed.counting(span{0, 14}, duplicate, 1)),
			map[int][]labelSet{14: {pageFor(duplicate)}, 15: nil},
		},
		"a release without finding_info": {
			slices.Concat(replicaOne.scanning(throughout, 1), replicaOne.counting(incident, duplicate, 1)),
			map[int][]labelSet{10: {pageFor(labelSet{"rule": "identity.duplicate"})}, 21: nil},
		},
	}
}

func blindCases() map[string]alertCase {
	blind, nameless := warningFor("Blind", nil), labelSet{"cluster": ""}
	incomplete, unchecked := warningFor("Incomplete", nil), warningFor("DuplicatesUnchecked", nil)
	target := func(labels labelSet, up int) []inputSeries { return []inputSeries{throughout.series("up", labels, up)} }
	gateway := []inputSeries{throughout.series("pushgateway_build_info", nil, 1)}
	return map[string]alertCase{
		"it never has a first scan": {
			slices.Concat(bystander, replicaOne.unconnected(throughout), replicaTwo.unconnected(throughout)),
			map[int][]labelSet{3: nil, 4: {blind}, 30: {blind, incomplete}},
		},
		"one blind replica of two": {
			slices.Concat(replicaOne.unconnected(throughout), replicaTwo.watching(throughout)),
			map[int][]labelSet{10: nil, 90: nil},
		},
		"its target goes": {
			slices.Concat(bystander, replicaOne.watching(span{0, 10})),
			map[int][]labelSet{14: nil, 15: {blind}, 90: {blind, warningFor("NotRunning", nil)}},
		},
		"its remote write stops": {
			slices.Concat(bystander, unmarked(replicaOne.watching(span{0, 10})...)),
			map[int][]labelSet{14: nil, 20: {blind}},
		},
		"its target never answers": {
			slices.Concat(bystander, target(labelSet(replicaOne), 0)),
			map[int][]labelSet{3: nil, 4: {blind}},
		},
		"only the monitor knows the name of the cluster": {
			slices.Concat(replicaOne.watching(span{0, 10}), target(labelSet(replicaOne).with(nameless), 0)),
			map[int][]labelSet{14: nil, 15: {blind}},
		},
		"there never is a target": {
			target(labelSet{"job": "prometheus"}, 1),
			map[int][]labelSet{3: nil, 4: {blind.with(nameless)}, 30: {blind.with(nameless), warningFor("NotRunning", nameless)}},
		},
		"no kubelet answers": {
			slices.Concat(bystander, replicaOne.withoutKubelets(0)),
			map[int][]labelSet{3: nil, 4: {blind}},
		},
		"one kubelet does not answer": {
			slices.Concat(bystander, replicaOne.withoutKubelets(2)),
			map[int][]labelSet{29: nil, 30: {incomplete, unchecked}},
		},
		"a new CronJob": {
			slices.Concat(gateway, pushed.scanning(span{25, lastMinute}, 15)),
			map[int][]labelSet{10: nil, 24: nil, 44: nil, 89: nil},
		},
		"a CronJob that runs once": {
			slices.Concat(gateway, bystander, pushed.scanning(throughout, 1000)),
			map[int][]labelSet{70: nil, 76: {warningFor("NotRunning", nil)}},
		},
	}
}

func kubeletCases() map[string]alertCase {
	container := func(s span, uid string, more labelSet) inputSeries {
		labels := labelSet{"cluster": "prod", "namespace": "shop", "pod": "db-0", "container": "app", "uid": uid}
		return s.series("kubelet_container_log_filesystem_used_bytes", labels.with(more), 4096)
	}
	exported := func(namespace string) labelSet {
		return labelSet{"namespace": "kube-system", "exported_namespace": namespace}
	}
	page := labelSet{
		"alertname": "KubectlSafetyKubeletDuplicate", "severity": "critical", "rule": "identity.duplicate", "harm": "runs-twice",
		"cluster": "prod", "namespace": "shop", "pod": "db-0",
	}
	silent := map[int][]labelSet{11: nil, 12: nil, 13: nil, 14: nil, 15: nil}
	cases := map[string]alertCase{
		"two UIDs": {
			[]inputSeries{container(throughout, "a", nil), container(span{10, 20}, "b", nil)},
			map[int][]labelSet{11: nil, 12: {page}, 21: nil},
		},
		"two UIDs without honor_labels": {
			[]inputSeries{container(throughout, "a", exported("shop")), container(throughout, "b", exported("shop")), container(throughout, "c", exported("blog"))},
			map[int][]labelSet{12: {page}},
		},
		"a hand-over":                     {[]inputSeries{container(span{0, 10}, "a", nil), container(span{10, 20}, "b", nil)}, silent},
		"a hand-over behind remote write": {unmarked(container(span{0, 10}, "a", nil), container(span{10, 20}, "b", nil)), silent},
		"a sidecar, and a second job": {
			[]inputSeries{container(throughout, "a", nil), container(throughout, "a", labelSet{"container": "proxy"}), container(throughout, "a", labelSet{"job": "second"})}, silent,
		},
		"one name in two clusters": {[]inputSeries{container(throughout, "a", nil), container(throughout, "b", labelSet{"cluster": "other"})}, silent},
		"static pods": {
			[]inputSeries{container(throughout, "0123456789abcdef0123456789abcdef", nil), container(throughout, "fedcba9876543210fedcba9876543210", nil)}, silent,
		},
	}
	for name, c := range cases {
		c.series = append(c.series, bystander...) // Without any monitor, the other file would alert.
		cases[name] = c
	}
	return cases
}
