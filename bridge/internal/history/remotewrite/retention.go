package remotewrite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// VictoriaMetrics answers 2xx to a point that is older than its retention, and drops
// it. The single-node server reports its retention at /metrics, so devices can keep such records. Its relays report none.
const (
	victoriaHeader  = "X-Server-Hostname"
	maxMetricsBytes = 4 << 20
	// retentionMargin allows for the two clocks' difference.
	retentionMargin = time.Minute
	day             = 24 * time.Hour

	// DefaultRetention is the default retention of VictoriaMetrics.
	DefaultRetention = 31 * day
)

var (
	retentionFlag = regexp.MustCompile(`(?m)^flag\{name="retentionPeriod", ?value="([0-9.]+)([hdwMy]?)"`)
	// Without a unit it counts months.
	retentionUnits = map[string]time.Duration{"h": time.Hour, "d": day, "w": 7 * day, "": 31 * day, "M": 31 * day, "y": 365 * day}

	errNoRetention = errors.New("its /metrics gives no retentionPeriod")
)

// retention is how long the receiver keeps points. It is zero for one that refuses older points, and does not drop them silently.
type retention struct {
	period  time.Duration
	assumed bool
}

// learnRetention is called with the evidence locked.
func (s *Sink) learnRetention(ctx context.Context, check answer) (outage answer, failed bool) {
	e := &s.evidence
	if !check.victoria {
		e.retention = retention{}
		return answer{}, false
	}
	period, err := s.fetchRetention(ctx)
	switch {
	case err == nil:
		e.retention = retention{period: period}
	case e.retention.assumed:
	case e.retention.period > 0 && !errors.Is(err, errNoRetention):
		return answer{reason: "the bridge cannot read the retention of VictoriaMetrics", detail: err.Error()}, true
	default:
		e.retention = retention{period: cmp.Or(s.config.Retention, DefaultRetention), assumed: true}
		s.log.Info().Err(err).Msg("cannot read the retention of VictoriaMetrics, so records older than --remote-write-retention stay on their devices")
	}
	return answer{}, false
}

func (s *Sink) fetchRetention(ctx context.Context) (time.Duration, error) {
	req, secrets, err := s.newRequest(ctx, http.MethodGet, nil)
	if err != nil {
		return 0, err
	}
	req.URL.Path = strings.TrimSuffix(strings.TrimSuffix(req.URL.Path, "/api/v1/write"), "/prometheus") + "/metrics"
	resp, err := s.client.Do(req)
	if err != nil {
		return 0, errors.New(redact(withoutURL(err).Error(), secrets))
	}
	defer resp.Body.Close()
	page, err := io.ReadAll(io.LimitReader(resp.Body, maxMetricsBytes))
	switch {
	case err != nil:
		return 0, err
	case resp.StatusCode >= http.StatusInternalServerError:
		return 0, fmt.Errorf("its /metrics answers HTTP %d", resp.StatusCode)
	}
	return parseRetention(page)
}

func parseRetention(page []byte) (time.Duration, error) {
	match := retentionFlag.FindSubmatch(page)
	if match == nil {
		return 0, errNoRetention
	}
	amount, err := strconv.ParseFloat(string(match[1]), 64)
	if err != nil {
		return 0, errNoRetention
	}
	return time.Duration(min(amount*float64(retentionUnits[string(match[2])]), float64(100*365*day))), nil
}

// refusal returns a tooOld answer for a record that VictoriaMetrics would drop silently.
func (r retention) refusal(recordTime time.Time) (_ answer, refused bool) {
	if r.period == 0 || time.Since(recordTime) <= r.period-retentionMargin {
		return answer{}, false
	}
	reason := "older than the %g days that VictoriaMetrics keeps: raise its -retentionPeriod"
	if r.assumed {
		reason = "older than the %g days that VictoriaMetrics is assumed to keep: raise the bridge's --remote-write-retention if it keeps more"
	}
	return answer{outcome: tooOld, reason: fmt.Sprintf(reason, float64(r.period)/float64(day))}, true
}
