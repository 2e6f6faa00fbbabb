package sandbox

import "regexp"

// The Systems that a plugin asks for.
const (
	Calico    = "Calico"
	HostLocal = "host-local"
)

// Full is a CNI plugin's way of saying that it has no address left.
type Full struct {
	System string
	// Refills means that it says the same while it fetches more.
	Refills bool
	Advice  string

	words *regexp.Regexp
}

var wordings = []Full{
	{
		System: HostLocal, words: regexp.MustCompile(`no IP addresses available in range set`),
		Advice: "Compare the node's range with its pods. If they are far fewer, addresses have leaked: `kubectl-safety repair --local` on the node finds and frees them.",
	},
	{
		System: "Whereabouts", words: regexp.MustCompile(`Could not allocate IP in range`),
		Advice: "Free the pool's leaks with `kubectl safety repair`, or widen the range in its NetworkAttachmentDefinition.",
	},
	{
		System: Calico,
		words:  regexp.MustCompile(`(?i)Assigned \d+ out of \d+ requested IPv|no more free (affine )?(IPs|blocks)|No IPs available in pools|limit of \d+ blocks reached|per host block limit`),
		Advice: "Free Calico's leaks with `kubectl safety repair`. If there are none, add an IPPool, or raise maxBlocksPerHost.",
	},
	{
		System: "Cilium", Refills: true, words: regexp.MustCompile(`(?i)all (pod )?CIDR ranges are exhausted|no (more IPs|IPs currently) available|range is full`),
		Advice: "Compare the ranges in the node's CiliumNode with its pods. If they are far fewer, restart the node's Cilium agent; otherwise see why the operator gives it no more.",
	},
	{
		System: "the AWS VPC CNI", Refills: true, words: regexp.MustCompile(`failed to assign an IP address to container`),
		Advice: "See whether the node's subnet has free addresses, and whether the instance is at its limit of ENIs. The events and log of the node's aws-node pod say which. Prefix delegation raises that limit.",
	},
	{
		System: "Azure CNS", Refills: true, words: regexp.MustCompile(`not enough IPs available (for|of type)|no IPs available, waiting on Azure CNS`),
		Advice: "See whether the pod subnet or overlay range is full, and what the status of the node's NodeNetworkConfig says.",
	},
	{
		System: "Azure CNI", words: regexp.MustCompile(`(?i)Failed to allocate (address|pool).*No available address`),
		Advice: "The node has only the addresses that it was made with, one for each of its maxPods. If it has fewer pods, some have leaked; reimage the node.",
	},
	{
		System: "Kube-OVN", words: regexp.MustCompile(`NoAvailableAddress`),
		Advice: "See the Subnet's available addresses with `kubectl get subnets`, and widen it. Do not delete IP objects by hand: that cuts off a pod which has one.",
	},
}

// Exhaustion recognises a sandbox error that means that no address is free.
func Exhaustion(message string) (Full, bool) {
	for _, full := range wordings {
		if full.words.MatchString(message) {
			return full, true
		}
	}
	return Full{}, false
}
