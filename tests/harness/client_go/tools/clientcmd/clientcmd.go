// Package clientcmd is a stub of the client-go package. It reads the server URL from $SERVER and ignores kubeconfigs.
package clientcmd

import (
	"os"

	"k8s.io/client-go/rest"
)

type loader struct{}

func NewDefaultClientConfigLoadingRules() any { return nil }

func NewNonInteractiveDeferredLoadingClientConfig(rules, overrides any) loader { return loader{} }

func (loader) ClientConfig() (*rest.Config, error) {
	return &rest.Config{Host: os.Getenv("SERVER")}, nil
}
