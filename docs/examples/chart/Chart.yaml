apiVersion: v2
name: observatory
version: 0.1.0
