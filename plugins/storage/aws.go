package storage

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// The texts are from kubernetes-sigs/aws-ebs-csi-driver and aws-efs-csi-driver (pkg/driver, pkg/cloud) and aws/efs-utils (src),
// with the errors of the AWS SDK that they pass on.

const (
	ebsDriver = `ebs\.csi\.(?:aws|eks\.amazonaws)\.com|kubernetes\.io/aws-ebs`
	efsDriver = `efs\.csi\.aws\.com`
)

var restartController = stuck.Step{Say: "Then restart the controller's pods. A pod gets its IAM role only when the pod is created."}

var ebsCauses = []stuck.Cause{
	{
		ID: "ebs.driver-not-installed", Stages: stuck.At(stuck.Binding, stuck.Attach), Text: `(?:` + stuck.ProvisionerSilent + `|` + stuck.AttacherSilent + `).*ebs\.csi\.aws\.com`, Check: noEBSController,
		Says: "the EBS CSI driver is not installed",
		Fix: []stuck.Step{
			{Say: "Install the aws-ebs-csi-driver add-on, and give its service account ebs-csi-controller-sa an IAM role with AmazonEBSCSIDriverPolicy. Since Kubernetes 1.23, the gp2 StorageClass needs this driver too."},
			{Say: "With EKS Auto Mode, use a StorageClass with the provisioner ebs.csi.eks.amazonaws.com instead."},
		},
	},
	{
		ID: "aws.role-not-assumed", Stages: stuck.At(stuck.Binding, stuck.Attach), Certain: true, Text: `AssumeRoleWithWebIdentity|WebIdentityErr|InvalidIdentityToken`,
		Says: "the driver's controller cannot assume its IAM role",
		Fix: []stuck.Step{
			{Say: "Check that the cluster's OIDC provider exists in IAM, and that the role's trust policy names that provider, the audience sts.amazonaws.com, and the exact namespace and name of the controller's service account."},
			{Say: "Check the role's ARN in the service account's annotation eks.amazonaws.com/role-arn. If the request timed out, the cluster needs a route or a VPC endpoint to STS."},
			restartController,
		},
	},
	{
		ID: "aws.no-credentials", Stages: stuck.At(stuck.Binding, stuck.Attach), Certain: true, Text: `NoCredentialProviders|no EC2 IMDS role found`,
		Says: "the driver's controller has no AWS credentials",
		Fix: []stuck.Step{
			{Say: "Give the controller's service account an IAM role, with EKS Pod Identity or the annotation eks.amazonaws.com/role-arn. To use the node's role instead, the hop limit of the node's metadata service must be 2."},
			restartController,
		},
	},
	{
		ID: "ebs.not-authorized", Stages: stuck.At(stuck.Binding, stuck.Attach), Driver: ebsDriver, Certain: true, Text: `UnauthorizedOperation|not authorized to perform:? ec2:`,
		Says: "the IAM role of the EBS CSI driver lacks a permission",
		Fix: []stuck.Step{
			{Say: "Attach AmazonEBSCSIDriverPolicy to the role of service account ebs-csi-controller-sa. If the error names the node's role, the service account has no IAM role yet, so give it a role."},
			restartController,
		},
	},
	{
		ID: "ebs.kms-key", Stages: stuck.At(stuck.Binding, stuck.Attach), Driver: ebsDriver,
		Text: `CustomerKeyHasBeenRevoked|InvalidKMSKey|[pP]arameters on this idempotent request are inconsistent|(?:failed to get an available volume in EC2|Could not create volume).*InvalidVolume\.NotFound`,
		Says: "the EBS CSI driver is not allowed to use the KMS key that encrypts the volume",
		Fix: []stuck.Step{
			{Say: "Allow the driver's role kms:CreateGrant, kms:Decrypt, kms:GenerateDataKeyWithoutPlaintext and kms:DescribeKey on the key, and check that the key is enabled."},
			{Say: "The key is the kmsKeyId of the StorageClass, or the account's default key for EBS. To restore a snapshot, the role also needs kms:ReEncrypt* and the snapshot's key."},
			{Say: "Without access to the key, EC2 accepts the request and then deletes the volume, so the error may only say that the volume does not exist, or that the parameters of the request are inconsistent."},
		},
	},
	{
		ID: "ebs.stuck-attaching", Stages: stuck.At(stuck.Attach), Driver: ebsDriver, Text: `stuck in attaching state|expected device to be attached but was attaching|Attachment point \S+ is already in use`,
		Says: "EC2 cannot finish attaching the volume: node {node} has no free attachment slot or still uses the device name",
		Fix: []stuck.Step{
			{Say: "Cordon the node and re-create the pod, so that it runs on another node. Then drain and reboot {node}:", Run: "kubectl cordon {node}"},
			{Say: "Network interfaces use the same slots as volumes on most instance types. If the problem repeats, set --reserved-volume-attachments or --volume-attach-limit in the driver."},
		},
	},
	{
		ID: "ebs.api-unreachable", Stages: stuck.At(stuck.Binding), Driver: ebsDriver, Vague: true, Text: stuck.TimedOut + `|RequestCanceled`, Check: timeoutOf("ebs"),
		Says: "the EBS CSI driver gets no AWS credentials, or cannot reach the EC2 API",
		Fix: []stuck.Step{
			readPluginLog,
			{Say: "Check that service account ebs-csi-controller-sa has an IAM role with AmazonEBSCSIDriverPolicy, and that DNS works in the controller's pod. A private cluster needs VPC endpoints for EC2 and STS."},
		},
	},
}

func noEBSController(c *stuck.Case) stuck.Proof {
	silent := provisionerNeverTried(c) != stuck.RuledOut && nothingElseSaid(c) != stuck.RuledOut
	return likelyIf(silent && c.Daemon() == nil && len(nodePlugins(c.View, "ebs.csi.aws.com")) == 0 && state.Pods.Whole(c.View))
}

var efsCauses = []stuck.Cause{
	{
		ID: "efs.name-not-resolved", Stages: stuck.At(stuck.Mount), Text: `Failed to resolve (?:server )?\W*[\w.-]*fs-\w+\.efs\.`,
		Says: "the EFS file system has no mount target in the zone of {node}, or the VPC does not resolve the file system's DNS name",
		Fix: []stuck.Step{
			{Say: "Check the file system's ID in the PV. Then create a mount target in each zone of the cluster's VPC."},
			{Say: "Turn on DNS resolution and DNS hostnames in the VPC. From another VPC or account, or with your own DNS server, give the mount target's IP with the option mounttargetip."},
		},
	},
	{
		ID: "efs.access-denied", Stages: stuck.At(stuck.Mount), Driver: efsDriver, Text: `access denied by server while mounting`, Check: onlyFor("efs."),
		Says: "the policy of the EFS file system refuses {node}",
		Fix: []stuck.Step{
			{Say: "Allow elasticfilesystem:ClientMount and ClientWrite in the file system's policy. If the policy allows only some IAM roles, add iam and tls to the PV's mountOptions, and give the node plugin such a role."},
			{Say: "Also check that the access point in the volumeHandle exists, and that its root directory exists or may be created."},
		},
	},
	{
		ID: "efs.unreachable", Stages: stuck.At(stuck.Mount), Driver: efsDriver, Check: timeoutOf("efs."),
		Text: stuck.TimedOut + `|Connection (?:timed out|reset by peer)|failed due to timeout|mount system call failed|Connection to the mount target IP address \S+ timeout`,
		Says: "a security group prevents {node} from reaching the EFS mount target on TCP port 2049",
		Fix: []stuck.Step{
			{Say: "In the security group of each mount target, allow TCP port 2049 from the nodes. Check that the zone of {node} has a mount target, and that no network ACL blocks the port."},
			{Say: "If the port is open, the plugin's TLS tunnel may have failed, or reached its memory limit:", Run: readPluginLog.Run},
		},
	},
	{
		ID: "efs.not-authorized", Stages: stuck.At(stuck.Binding), Driver: efsDriver, Certain: true, Text: `Access Denied\. Please ensure you have the right AWS permissions`,
		Says: "the IAM role of the EFS CSI driver lacks a permission",
		Fix:  []stuck.Step{{Say: "Attach AmazonEFSCSIDriverPolicy to the role of service account efs-csi-controller-sa. An older policy may lack elasticfilesystem:TagResource."}, restartController},
	},
	{
		ID: "efs.no-access-point", Stages: stuck.At(stuck.Binding), Driver: efsDriver, Certain: true, Text: `Failed to locate a free GID|AccessPointLimitExceeded`,
		Says: "the EFS file system has no free access point or group ID",
		Fix:  []stuck.Step{{Say: "Each PV uses one access point. Remove the access points that no PV uses, widen gidRangeStart and gidRangeEnd, or add a StorageClass with another file system."}},
	},
	{
		ID: "efs.wrong-id", Stages: stuck.At(stuck.Binding, stuck.Mount), Driver: efsDriver, Certain: true, Text: `File System does not exist|volume ID '[^']*' (?:is invalid|has an invalid)`,
		Says: "the EFS file system ID is wrong, or belongs to another region or account",
		Fix:  []stuck.Step{{Say: "Check fileSystemId in the StorageClass, or the volumeHandle of the PV. With an access point, the volumeHandle has two colons: fs-ID::fsap-ID."}, replaceClaim},
	},
}
