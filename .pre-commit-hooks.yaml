- id: crd-openapi-validate
  name: Validate Kubernetes manifests
  description: Validates manifests as kubectl create --dry-run=server does. Name the CRDs in args, with --crds.
  entry: crd-openapi validate --allow-empty
  language: python
  language_version: python3.14  # the CEL engine has no build for 3.15
  files: \.(ya?ml|json)$
  require_serial: true
- id: crd-openapi-check
  name: Check CustomResourceDefinitions
  description: Reports why a cluster would reject a CRD. Name the CRD directory in args.
  entry: crd-openapi check
  language: python
  language_version: python3.14  # the CEL engine has no build for 3.15
  files: \.(ya?ml|json)$
  pass_filenames: false
