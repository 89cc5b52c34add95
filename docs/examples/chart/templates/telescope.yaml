apiVersion: observatory.example.com/v1
kind: Telescope
metadata:
  name: north
spec:
  apertureMillimetres: 400
