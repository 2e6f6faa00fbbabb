package linkerd

import (
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// traffic is what a proxy has accepted in about the last 10 minutes.
type traffic struct {
	// understood means that the proxy labels its connections by target, as our own scrape shows.
	understood bool
	// redirected means that it has accepted a connection that only a redirect brings.
	redirected bool
	outbound   map[netip.AddrPort]bool
}

// parseTraffic understands nothing of a page that it cannot parse whole, because any line may prove a redirect.
func parseTraffic(lines []string) traffic {
	t := traffic{outbound: map[netip.AddrPort]bool{}}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(strings.Join(lines, "\n") + "\n"))
	if err != nil {
		return t
	}
	for _, series := range families["tcp_open_total"].GetMetric() {
		labels := map[string]string{}
		for _, label := range series.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		target, err := netip.ParseAddrPort(labels["target_addr"])
		if err != nil {
			ip, _ := netip.ParseAddr(labels["target_ip"])
			port, _ := strconv.ParseUint(labels["target_port"], 10, 16)
			target = netip.AddrPortFrom(ip, uint16(port))
		}
		if labels["peer"] != "src" || target.Port() == 0 && !target.Addr().IsValid() {
			continue
		}
		t.understood = true
		if labels["direction"] == "outbound" && target.Addr().IsValid() && !target.Addr().IsLoopback() {
			t.redirected, t.outbound[target] = true, true
		}
		// Admin traffic needs no redirect, and meshed peers can dial the inbound port themselves.
		if labels["direction"] == "inbound" && labels["tls"] != "true" && target.Port() != 0 && !listed(proxyPorts, int(target.Port())) {
			t.redirected = true
		}
	}
	return t
}

const proxyPorts = "4143,4190,4191"

func adminPort(pod *state.Pod) int32 {
	for _, port := range pod.Spec.Container(proxy).Ports.All() {
		if port.Name == "linkerd-admin" {
			return port.Port
		}
	}
	return 4191
}

// scrape reads a proxy's counters. A read with again set is a second one, made later.
func scrape(v *state.View, pod *state.Pod, again bool) (traffic, state.Read, bool) {
	page := state.Page{Port: adminPort(pod), Path: "/metrics", Match: `^tcp_open_total\{.*peer="src"`}
	if again {
		page.Match += ".*"
	}
	read, ok := v.Lines(state.PodProxy, pod, page)
	admin := ":" + strconv.Itoa(int(page.Port)) + `"`
	var lines []string
	for _, line := range read.Lines {
		if page.Port != 4191 && strings.Contains(line, `direction="inbound"`) {
			line = strings.NewReplacer(admin, `:4191"`, `target_port="`+admin[1:], `target_port="4191"`).Replace(line)
		}
		lines = append(lines, line)
	}
	return parseTraffic(lines), read, ok
}

// seriesLifetime is how long the proxy keeps the counters of a quiet port.
const seriesLifetime = 10 * time.Minute

// witness returns a port whose kubelet probes must have passed through the proxy, or 0.
func witness(v *state.View, pod *state.Pod) int {
	proxyUp := v.Now().Sub(pod.ContainerStatus(proxy).State.Running.StartedAt)
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		status := pod.ContainerStatus(container.Name)
		if container.Name == proxy || status == nil || !status.Ready || status.State.Running == nil {
			continue
		}
		for _, probe := range []*state.Probe{container.ReadinessProbe, container.LivenessProbe} {
			if probe == nil || probe.HTTPGet == nil || probe.HTTPGet.Host != "" {
				continue
			}
			period, port := time.Duration(probe.PeriodSeconds)*time.Second, resolvePort(container, probe.HTTPGet.Port)
			if period == 0 {
				period = 10 * time.Second
			}
			probing := min(proxyUp, v.Now().Sub(status.State.Running.StartedAt)-time.Duration(probe.InitialDelaySeconds)*time.Second)
			if port != 0 && period < seriesLifetime && probing > 3*period && redirectsInbound(v, pod, port) {
				return port
			}
		}
	}
	return 0
}

func resolvePort(container *state.Container, port intstr.IntOrString) int {
	for _, declared := range container.Ports.All() {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			return int(declared.Port)
		}
	}
	return port.IntValue()
}
