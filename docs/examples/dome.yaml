apiVersion: example.com/v1
kind: Dome
metadata:
  name: summit
spec:
  diameter: 86
