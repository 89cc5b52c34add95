terraform {
  required_providers {
    kubernetes = {
      source = "hashicorp/kubernetes"
    }
  }
}

provider "kubernetes" {
  host = "http://127.0.0.1:8080"
}

resource "kubernetes_manifest" "north" {
  manifest = {
    apiVersion = "observatory.example.com/v1"
    kind       = "Telescope"
    metadata = {
      name      = "north"
      namespace = "default"
    }
    spec = {
      apertureMillimetres = 400
    }
  }
}

resource "kubernetes_manifest" "site" {
  manifest = {
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata = {
      name      = "site"
      namespace = "default"
    }
    data = {
      latitude = "28.76"
    }
  }
}
