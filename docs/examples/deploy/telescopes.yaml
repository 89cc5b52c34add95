apiVersion: observatory.example.com/v1
kind: Telescope
metadata:
  name: south
spec:
  apertureMillimetres: 400
  focalLengthMillimetres: 300
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: observatory
spec:
  hard:
    memory: 8GB
