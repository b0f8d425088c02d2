apiVersion: v2
name: hcp-controller
description: A Kubernetes controller for fleets of HyperShift hosted clusters
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
