package kube

import (
	"net/url"
	"strings"
)

// KubeletPage is a path that a kubelet serves, such as /metrics.
type KubeletPage struct{ Node, Path string }

const nodesPath = "/api/v1/nodes/"

// Proxied is the page's path on the API server.
func (p KubeletPage) Proxied() string { return nodesPath + url.PathEscape(p.Node) + "/proxy" + p.Path }

// KubeletPageAt is the reverse of Proxied. It returns false for any other path of the API server.
func KubeletPageAt(path string) (KubeletPage, bool) {
	rest, ofNode := strings.CutPrefix(path, nodesPath)
	escaped, page, proxied := strings.Cut(rest, "/proxy/")
	node, err := url.PathUnescape(escaped)
	return KubeletPage{Node: node, Path: "/" + page}, ofNode && proxied && err == nil
}

// Subresource is the one of nodes that a kubelet demands of those who ask it directly.
func (p KubeletPage) Subresource() string {
	switch first, _, _ := strings.Cut(strings.TrimPrefix(p.Path, "/"), "/"); first {
	case "pods", "runningpods":
		return "pods"
	case "metrics", "stats", "healthz", "configz":
		return first
	}
	return "proxy"
}
