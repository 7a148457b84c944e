package kube

import (
	"net/http"
	"strings"
	"time"

	"github.com/outvane/outvane/bridge/internal/metrics"
)

// countWrites measures every write, whichever client makes it.
type countWrites struct {
	next    http.RoundTripper
	metrics *metrics.Metrics
}

func (c countWrites) RoundTrip(request *http.Request) (*http.Response, error) {
	start := time.Now()
	response, err := c.next.RoundTrip(request)
	if request.Method == http.MethodGet {
		return response, err
	}
	result := "error"
	switch {
	case err != nil:
	case response.StatusCode == http.StatusConflict:
		result = "conflict"
	case response.StatusCode < http.StatusMultipleChoices:
		result = "ok"
	}
	resource := resourceOf(request.URL.Path)
	c.metrics.Writes.WithLabelValues(resource, result).Inc()
	c.metrics.WriteSeconds.WithLabelValues(resource).Observe(time.Since(start).Seconds())
	return response, err
}

// resourceOf finds the resource in /api/VERSION/… or /apis/GROUP/VERSION/…, after any namespace.
func resourceOf(path string) string {
	parts := strings.Split(path, "/")
	for i, part := range parts {
		at, found := map[string]int{"api": i + 2, "apis": i + 3}[part]
		if found && at+2 < len(parts) && parts[at] == "namespaces" {
			at += 2
		}
		if found && at < len(parts) {
			return parts[at]
		}
	}
	return "other"
}
