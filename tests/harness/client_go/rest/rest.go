// Package rest is a stub of the client-go package, so that the manual's Go recipe runs without a download.
package rest

import (
	"net/http"
	"os"
)

type Config struct{ Host string }

type bearerTransport struct{}

func (bearerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+os.Getenv("TOKEN"))
	return http.DefaultTransport.RoundTrip(request)
}

// HTTPClientFor returns a client that sends $TOKEN. Go itself trusts the CA in $SSL_CERT_FILE.
func HTTPClientFor(*Config) (*http.Client, error) {
	return &http.Client{Transport: bearerTransport{}}, nil
}
