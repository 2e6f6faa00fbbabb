package aws

import (
	"regexp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

// The texts are those of aws/amazon-vpc-cni-k8s (cmd/routed-eni-cni-plugin/cni.go, cmd/grpc-health-probe, pkg/awsutils).
// The reasons of a branch interface's events are those of aws/amazon-vpc-resource-controller-k8s.
// The text of Windows nodes is as the issues of aws/containers-roadmap quote it.
const (
	ipamdRefuses = `127\.0\.0\.1:50051|failed to connect service \W*:50051`
	noConfig     = `NetworkPluginNotReady|cni plugin not initialized`
)

var (
	noIP = sandbox.AWSFull.String()

	readIPAMLog = stuck.Step{Say: "On node {node}, read the EC2 error in the log of ipamd:", Run: "grep -i error /var/log/aws-routed-eni/ipamd.log"}
)

// The plugin has one text for every reason why it has no IP, so the causes of that text go from the most specific to the least.
var causes = []stuck.Cause{
	{
		ID: "aws.no-branch-eni", Stages: stuck.At(stuck.Scheduling), Certain: true, Text: `Insufficient vpc\.amazonaws\.com/pod-eni`,
		Says: "the pod has its own security groups, and no eligible node has a free branch ENI",
		Fix: []stuck.Step{
			{Say: "Use an instance type that supports trunk ENIs. The t family does not support them, and the newest types may not. A node's events show whether its type is supported:", Run: "kubectl describe nodes"},
			{Say: "Also check that aws-node has ENABLE_POD_ENI=true, and that the cluster's IAM role has the policy AmazonEKSVPCResourceController. If all of this is correct, add a node."},
		},
	},
	{
		ID: "aws.iam-permission-missing", Stages: cni.DaemonDown, Check: lacksPermission,
		Text: noIP + `|` + ipamdRefuses + `|` + noConfig + `|container aws-node exited`,
		Says: "the IAM role of aws-node does not have the permission {action}",
		Fix: []stuck.Step{
			{Say: "Attach the policy AmazonEKS_CNI_Policy to the IAM role of the ServiceAccount aws-node, or to the node's IAM role if the ServiceAccount has no role. An IPv6 cluster needs the IPv6 policy instead."},
			cni.Restart("Then restart aws-node on the node:"),
		},
	},
	{
		ID: "aws.no-branch-interface", Stages: stuck.At(stuck.Sandbox), Text: noIP, Check: wantsSecurityGroups,
		Says: "the pod has its own security groups, and has not been assigned its branch network interface",
		Fix: []stuck.Step{
			{Say: "The pod's events give the reason, such as a security group that does not exist or a subnet that is full:", Run: "kubectl describe pod {pod} --namespace {namespace}"},
			{Say: "Check that the cluster's IAM role has the policy AmazonEKSVPCResourceController, and that node {node} has a trunk interface. Instances of the t family cannot have a trunk interface."},
		},
	},
	{
		ID: "aws.eniconfig-unusable", Stages: stuck.At(stuck.Sandbox), Text: noIP, Check: lacksENIConfig,
		Says: "custom networking is on, and the node has no usable ENIConfig",
		Fix: []stuck.Step{
			{Say: "An ENIConfig must exist with the name in the node's label or annotation, which is usually the node's availability zone. ENI_CONFIG_LABEL_DEF of aws-node names the label. List the ENIConfigs:", Run: "kubectl get eniconfigs --output yaml"},
			{Say: "The ENIConfig's subnet must be in the node's zone and have free IPs, and its security groups must exist. With prefix delegation, the subnet needs a free /28 block."},
			readIPAMLog,
		},
	},
	{
		ID: "aws.no-free-prefix", Stages: stuck.At(stuck.Sandbox), Text: noIP, Check: usesPrefixes,
		Says: "prefix delegation is on, and the subnet is full, or too fragmented to have a free /28 block",
		Fix: []stuck.Step{
			{Say: "A subnet can have many free IPs but no block of 16 contiguous IPs. On node {node}, look for the error InsufficientCidrBlocks:", Run: "grep InsufficientCidrBlocks /var/log/aws-routed-eni/ipamd.log"},
			{Say: "If the log has that error, move the nodes to a new subnet, or create a subnet CIDR reservation for prefixes."},
			{Say: "If the log does not have that error, check that the node is a Nitro instance, and that it was created after prefix delegation was turned on."},
		},
	},
	{
		ID: "aws.custom-subnet-full", Stages: stuck.At(stuck.Sandbox), Text: noIP, Check: usesCustomNetworking,
		Says: "custom networking is on, and the instance is at its limit of IPs or the subnet of its ENIConfig is full",
		Fix: []stuck.Step{
			{Say: "With custom networking, pods do not use the node's first ENI, so the usual maxPods is too high. Lower the kubelet's maxPods, or turn on prefix delegation."},
			{Say: "If the log says InsufficientFreeAddressesInSubnet, set a larger subnet in the ENIConfig, and replace the nodes."},
			readIPAMLog,
		},
	},
	{
		ID: "aws.no-free-ip", Stages: stuck.At(stuck.Sandbox), Text: noIP, Check: noteLimits,
		Says: "the node's subnet has no free IP, or the instance is at its limit of ENIs and IPs",
		Fix: []stuck.Step{
			{Say: "Check the available IPs of the node's subnet in the VPC console. If there are none, add a subnet or a secondary CIDR, and start nodes in it. {spare}"},
			{Say: "If the subnet has free IPs, the kubelet's maxPods is higher than the number of IPs that the instance's ENIs support. Lower maxPods, or use larger instances. {prefixes}"},
			readIPAMLog,
		},
	},
	{
		ID: "aws.ipamd-not-running", Stages: cni.DaemonDown, Check: ipamdDown,
		Text: ipamdRefuses + `|` + noConfig + `|container aws-node exited`,
		Says: "ipamd, the daemon in the aws-node pod, does not start on the node",
		Fix: []stuck.Step{
			readIPAMLog,
			{Say: "Usually the IAM role of aws-node is missing AmazonEKS_CNI_Policy, or the ServiceAccount of aws-node cannot assume that role."},
			{Say: "Otherwise check that kube-proxy runs on the node, and that the node can reach the EC2 API and the instance metadata. Also check that the node's subnet has free IPs, and that the versions of the vpc-cni and kube-proxy add-ons are compatible with the cluster's version."},
		},
	},
	{
		ID: "aws.network-policy-agent", Stages: cni.AddOrDel, Certain: true,
		Text: `failed to setup network policy|failed to connect to network policy agent`,
		Says: "the network policy agent in the aws-node pod does not respond, or cannot set up the pod's network policy",
		Fix: []stuck.Step{
			{Say: "Check that container aws-eks-nodeagent of aws-node runs, and read /var/log/aws-routed-eni/network-policy-agent.log on node {node}."},
			{Say: "If aws-node has no such container, remove NETWORK_POLICY_ENFORCING_MODE from the environment of aws-node. Otherwise update the whole vpc-cni add-on, so that both containers are from the same release."},
		},
	},
	{
		ID: "aws.windows-ipam-off", Stages: cni.AddOrDel, Text: `pod does not have label vpc\.amazonaws\.com/PrivateIPv4Address`,
		Says: "EKS has not given this Windows pod an IP",
		Fix: []stuck.Step{
			{Say: "Set enable-windows-ipam to \"true\" in ConfigMap amazon-vpc-cni of kube-system, and give the cluster's IAM role the policy AmazonEKSVPCResourceController."},
			{Say: "The pod needs the nodeSelector kubernetes.io/os: windows. Re-create the pod afterwards, because the IP is requested only for a new pod. Do not add the label by hand."},
		},
	},
	{
		ID: "aws.add-on-missing", Stages: stuck.At(stuck.Node, stuck.Sandbox), Text: noConfig, Check: addOnMissing,
		Says: "no network plugin (CNI) is installed in this EKS cluster",
		Fix: []stuck.Step{
			{Say: "Install the vpc-cni add-on, or another network plugin. A cluster that was created without the default add-ons has no network plugin, and may also be missing kube-proxy and CoreDNS."},
			{Say: "With Terraform or eksctl, create the add-on before the node groups. Otherwise the node groups wait for the add-on until they time out."},
		},
	},
}

var deniedAction = regexp.MustCompile(`ec2:\w+`)

func lacksPermission(c *stuck.Case) stuck.Proof {
	daemon := cni.DaemonIn(c)
	if daemon == nil || !cni.AWS.Is(daemon) {
		return stuck.RuledOut
	}
	for _, event := range stuck.Events(c.View, &daemon.Meta, "MissingIAMPermissions") {
		action := deniedAction.FindString(event.Message)
		// aws-node goes on without these.
		if action == "" || action == "ec2:CreateTags" || action == "ec2:DescribeSubnets" {
			continue
		}
		c.Set("action", action)
		c.Note("At %s, pod %s reported: %s", event.Last(), daemon.Key(), event.Quote())
		return stuck.Proved
	}
	return stuck.RuledOut
}

func wantsSecurityGroups(c *stuck.Case) stuck.Proof {
	requested := stuck.Events(c.View, &c.Pod.Meta, "SecurityGroupRequested")
	// The toleration comes with the request for the interface, and outlasts the event.
	tolerates := slices.ContainsFunc(c.Pod.Spec.Tolerations, func(t state.Toleration) bool { return t.Key == "vpc.amazonaws.com/pod-eni" })
	if len(requested) == 0 && !tolerates {
		return stuck.RuledOut
	}
	for _, event := range stuck.Events(c.View, &c.Pod.Meta, "BranchAllocationFailed") {
		c.Note("At %s, EKS reported: %s", event.Last(), event.Quote())
		return stuck.Proved
	}
	return stuck.Likely
}

// lacksENIConfig goes by the node's other pods: one that has an IP shows that the ENIConfig works.
func lacksENIConfig(c *stuck.Case) stuck.Proof {
	if cni.IPsInUse(c) > 0 {
		return stuck.RuledOut
	}
	return usesCustomNetworking(c)
}

func usesCustomNetworking(c *stuck.Case) stuck.Proof {
	if s, _ := settingsOf(c); !s.CustomNetworking {
		return stuck.RuledOut
	}
	c.Note("aws-node has AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG=true.")
	cni.NoteIPsInUse(c)
	return stuck.Likely
}

// usesPrefixes leaves out IPv6, whose prefixes never run out.
func usesPrefixes(c *stuck.Case) stuck.Proof {
	if s, _ := settingsOf(c); !s.PrefixDelegation || s.IPv6 {
		return stuck.RuledOut
	}
	c.Note("aws-node has ENABLE_PREFIX_DELEGATION=true.")
	cni.NoteIPsInUse(c)
	return stuck.Likely
}

func noteLimits(c *stuck.Case) stuck.Proof {
	s, known := settingsOf(c)
	if s.IPv6 {
		return stuck.RuledOut
	}
	c.Set("spare", "Each node also keeps spare IPs, by default as many as one ENI has. Set WARM_IP_TARGET of aws-node to keep fewer.")
	if s.WarmIPTarget > 0 {
		c.Set("spare", "Each node also keeps the number of spare IPs that WARM_IP_TARGET sets. You can lower that number.")
		c.Note("aws-node has WARM_IP_TARGET=%d.", s.WarmIPTarget)
	}
	c.Set("prefixes", "Prefix delegation is off. With ENABLE_PREFIX_DELEGATION=true, new Nitro nodes can run more pods.")
	if !known {
		c.Set("prefixes", "The settings of aws-node could not be read. If prefix delegation is on, the subnet may be too fragmented to have a free /28 block.")
	}
	if s.MaxENI > 0 {
		c.Note("aws-node has MAX_ENI=%d, which lowers the instance's limit.", s.MaxENI)
	}
	cni.NoteIPsInUse(c)
	return stuck.Likely
}

// ipamdDown leaves a pod that is missing, or is killed for its memory, to the causes that say so.
func ipamdDown(c *stuck.Case) stuck.Proof {
	daemon := cni.DaemonIn(c)
	if daemon == nil && cni.AWS.Recognised(c.View) {
		return stuck.RuledOut
	}
	if !cni.AWS.Failing(c) {
		return cni.AWS.Blamed(c)
	}
	container := cni.FailingContainer(daemon)
	if last := container.Last.Terminated; container.Name != cni.AWS.Container || last != nil && last.Reason == "OOMKilled" {
		return stuck.RuledOut
	}
	return stuck.Proved
}

func addOnMissing(c *stuck.Case) stuck.Proof {
	node := state.Nodes.Find(c.View, "", c.Node)
	if node == nil || !isEKS(node) || !cni.NoneRuns(c) {
		return stuck.RuledOut
	}
	// Fargate and Auto Mode bring their own network. Any other node that is Ready has a plugin that we do not recognise.
	works := func(other *state.Node) bool {
		return other.Ready() && !other.Labels().Has("eks.amazonaws.com/compute-type")
	}
	if state.Nodes.Any(c.View, works) {
		return stuck.RuledOut
	}
	c.Note("No pod of aws-node or of another known network plugin was found.")
	return stuck.Likely
}
