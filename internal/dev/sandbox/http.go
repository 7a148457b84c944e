package sandbox

import (
	"fmt"
	"io"
	"net/http"
)

// It uses no proxy, and keeps no connection that a restart would break.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: Timeout}

// Get returns the body at url. Any status but 200 is an error that quotes it.
func Get(url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}

// Healthy returns a check, for Eventually or Command.Ready, that url answers 200.
func Healthy(url string) func() error {
	return func() error {
		_, err := Get(url)
		return err
	}
}
