package query

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
)

// Alert is an alert in the format of Prometheus's API.
type Alert struct {
	Labels, Annotations map[string]string
	State               string
	ActiveAt            time.Time
}

// Alerts returns the pending and firing alerts. If the store's own list lacks the alert named alwaysFires, the rules
// may run elsewhere, as with vmalert. It then reads the fleet's alerts from the series ALERTS, which has no annotations.
func (c *Client) Alerts(ctx context.Context, fleet, alwaysFires string) ([]Alert, error) {
	status, body, err := c.do(ctx, http.MethodGet, "api/v1/alerts", nil)
	if err != nil {
		return nil, err
	}
	var list struct{ Data struct{ Alerts []Alert } }
	if status == http.StatusOK && json.Unmarshal(body, &list) == nil &&
		slices.ContainsFunc(list.Data.Alerts, func(a Alert) bool { return a.Labels["alertname"] == alwaysFires }) {
		return list.Data.Alerts, nil
	}
	found, err := c.Query(ctx, fmt.Sprintf(`{__name__=~"ALERTS|ALERTS_FOR_STATE",fleet=~%q}`, fleet+"|"), time.Now())
	var alerts []Alert
	since := map[string]time.Time{}
	for _, s := range found {
		labels := maps.Clone(s.Labels)
		delete(labels, "__name__")
		delete(labels, "alertstate")
		if s.Labels["__name__"] == "ALERTS" {
			alerts = append(alerts, Alert{Labels: labels, State: s.Labels["alertstate"]})
		} else if len(s.Points) > 0 {
			since[fmt.Sprintf("%q", labels)] = time.Unix(int64(s.Points[0].Value), 0)
		}
	}
	for i := range alerts {
		alerts[i].ActiveAt = since[fmt.Sprintf("%q", alerts[i].Labels)]
	}
	return alerts, err
}
