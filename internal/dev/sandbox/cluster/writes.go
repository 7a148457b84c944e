package cluster

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

var writeVerb = regexp.MustCompile(`,verb="(POST|PUT|PATCH|APPLY|DELETE|DELETECOLLECTION)"`)

// Writes returns how many write requests, refused ones too, the API server has
// had since it last started for a resource, such as "edgedevices", and a
// subresource, such as "status" or "". A request counts just after its reply.
func (c *Cluster) Writes(t sandbox.T, resource, subresource string) int {
	t.Helper()
	metrics, err := c.get(c.Addr, "/metrics")
	must(t, err)
	total := 0.0
	for line := range strings.Lines(metrics) {
		if strings.HasPrefix(line, "apiserver_request_total{") &&
			strings.Contains(line, fmt.Sprintf(",resource=%q", resource)) &&
			strings.Contains(line, fmt.Sprintf(",subresource=%q", subresource)) &&
			writeVerb.MatchString(line) {
			_, value, _ := strings.Cut(line, "} ")
			count, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
			must(t, err)
			total += count
		}
	}
	return int(total)
}
