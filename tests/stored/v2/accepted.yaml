- code: field-removed
  crd: widgets.example.com
  path: spec.limit
  reason: No controller reads it.
- code: limit-tightened
  kind: Widget
  version: v1
  path: spec.size
  message: maximum 5 was added
  reason: The largest size in use is 3.
