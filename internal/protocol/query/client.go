// Package query reads history through Prometheus's query API, from a bridge or from any other store.
package query

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/protocol/availability"
)

const (
	requestTimeout = 3 * time.Minute
	maxAnswerBytes = 64 << 20
	maxErrorBytes  = 300
	maxWarnings    = 1000 // bounds the set of warnings that have been reported
	// A store that limits the rate of queries is asked again, after a pause that starts at busyPause and doubles.
	busyTries = 6
	busyPause = 250 * time.Millisecond
)

// Client is an [availability.Querier].
type Client struct {
	base      *url.URL
	header    http.Header
	http      *http.Client
	tokenFile string

	mu     sync.Mutex
	warn   func(string)
	warned map[string]bool
}

// Close closes idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

type answer struct {
	Status, ErrorType, Error string
	Warnings                 []string
	Data                     struct {
		Result []struct {
			Metric map[string]string
			Value  *point
			Values []point
		}
	}
}

// Query implements [availability.Querier].
func (c *Client) Query(ctx context.Context, promql string, at time.Time) ([]availability.Series, error) {
	status, body, err := c.do(ctx, http.MethodPost, "api/v1/query", url.Values{"query": {promql}, "time": {seconds(at)}})
	if err != nil {
		return nil, err
	}
	var a answer
	if decodeErr := json.Unmarshal(body, &a); status != http.StatusOK || decodeErr != nil || a.Status != "success" {
		return nil, c.failure(status, a)
	}
	c.noteWarnings(a.Warnings)
	found := make([]availability.Series, len(a.Data.Result))
	for i, result := range a.Data.Result {
		if result.Value != nil {
			result.Values = []point{*result.Value}
		}
		found[i] = availability.Series{Labels: result.Metric, Points: make([]availability.Point, len(result.Values))}
		for n, p := range result.Values {
			found[i].Points[n] = availability.Point(p)
		}
	}
	return found, nil
}

func (c *Client) failure(status int, a answer) error {
	message := input.Line(a.Error, maxErrorBytes)
	switch host := c.base.Host; {
	case status == http.StatusUnauthorized, status == http.StatusForbidden && message == "":
		return fmt.Errorf("%s refuses the login (HTTP %d): check --query-token-file", host, status)
	case status/100 == 3:
		return fmt.Errorf("%s redirects (HTTP %d): give --query-url the final URL", host, status)
	case status == http.StatusUnprocessableEntity, a.ErrorType == "timeout", status == http.StatusGatewayTimeout:
		return fmt.Errorf("%w of %s (HTTP %d): %s", availability.ErrOverLimit, host, status, message)
	case message != "":
		return fmt.Errorf("%s answers HTTP %d: %s", host, status, message)
	case status/100 == 5 || status == http.StatusTooManyRequests:
		return fmt.Errorf("%s takes no queries now (HTTP %d)", host, status)
	default:
		return fmt.Errorf("%s has no query API there (HTTP %d): --query-url takes the bridge's --console-listen, or what comes before a store's /api/v1", host, status)
	}
}

func (c *Client) noteWarnings(warnings []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range warnings {
		if c.warned == nil || len(c.warned) >= maxWarnings {
			c.warned = map[string]bool{}
		}
		if !c.warned[w] {
			c.warned[w] = true
			c.warn(input.Line(w, maxErrorBytes))
		}
	}
}

func (c *Client) do(ctx context.Context, method, path string, form url.Values) (status int, body []byte, err error) {
	for try := 1; ; try++ {
		status, body, err = c.doOnce(ctx, method, path, form)
		if status != http.StatusTooManyRequests || try == busyTries {
			return status, body, err
		}
		select {
		case <-ctx.Done():
			return 0, nil, ctx.Err()
		case <-time.After(busyPause << (try - 1)):
		}
	}
}

func (c *Client) doOnce(ctx context.Context, method, path string, form url.Values) (status int, body []byte, err error) {
	target, content := c.base.JoinPath(path), form.Encode()
	if method == http.MethodGet {
		target.RawQuery, content = strings.TrimPrefix(target.RawQuery+"&"+content, "&"), ""
	}
	req, err := http.NewRequestWithContext(ctx, method, target.String(), strings.NewReader(content))
	if err != nil {
		return 0, nil, c.unreachable(err)
	}
	if req.Header, err = c.headers(); err != nil {
		return 0, nil, err
	}
	req.Host = c.header.Get("Host")
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header["Idempotency-Key"] = nil // not sent: it lets net/http try again when an idle connection has gone dead
	resp, err := c.http.Do(req)
	if err != nil {
		return 0, nil, c.unreachable(err)
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes+1)); err != nil {
		return 0, nil, c.unreachable(err)
	} else if len(body) > maxAnswerBytes {
		return 0, nil, fmt.Errorf("%w: its answer has more than %d MiB", availability.ErrOverLimit, maxAnswerBytes>>20)
	}
	return resp.StatusCode, body, nil
}

// unreachable wraps a transport error, without the URL, which may hold a secret.
func (c *Client) unreachable(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	return fmt.Errorf("cannot read history from %s: %w", c.base.Host, err)
}

func seconds(t time.Time) string { return strconv.FormatFloat(float64(t.UnixMilli())/1000, 'f', 3, 64) }

type point availability.Point

// UnmarshalJSON reads [seconds, "value"]. It is called millions of times, so it does without reflection.
func (p *point) UnmarshalJSON(data []byte) error {
	const around = "[]\" \t\r\n"
	at, value, _ := bytes.Cut(data, []byte(","))
	seconds, err := strconv.ParseFloat(string(bytes.Trim(at, around)), 64)
	if err != nil {
		return err
	}
	p.Millis = int64(math.Round(seconds * 1000))
	if text := string(bytes.Trim(value, around)); text == "null" { // a stale marker, from VictoriaMetrics
		p.Value = math.NaN()
	} else {
		p.Value, err = strconv.ParseFloat(text, 64)
	}
	return err
}
