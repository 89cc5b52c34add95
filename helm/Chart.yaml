apiVersion: v2
name: crd-openapi-aggregator
description: OpenAPI documents for a cluster's CRDs, as kube-apiserver serves them, without the wait
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
keywords: [crd, openapi, kubectl, codegen]
