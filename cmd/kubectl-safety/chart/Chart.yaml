apiVersion: v2
name: kubectl-safety
description: Watches a cluster for duplicate pods, leaked IPs, volumes that are mounted twice, and other problems behind Running.
type: application
# A release replaces both versions.
version: 0.0.0-dev
appVersion: dev
kubeVersion: ">=1.29.0-0"
home: https://github.com/kubectl-safety/kubectl-safety
