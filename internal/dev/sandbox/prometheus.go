package sandbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"strconv"
	"time"
)

// PrometheusOptions configures Prometheus. The zero value takes remote writes,
// also out of order, and scrapes nothing.
type PrometheusOptions struct {
	OutOfOrderWindow time.Duration // zero means 30 days; negative turns it off
	Config           string        // more top-level keys for prometheus.yml
	ConfigFile       string        // a whole prometheus.yml, in place of the two above
	Flags            []string
}

// Prometheus is a running Prometheus. It keeps its data across a restart.
type Prometheus struct {
	*Process
	Addr     string
	URL      string
	WriteURL string
}

// Series is one result of a query.
type Series struct {
	Labels map[string]string `json:"metric"`
	Points []Point           `json:"values"`
}

// Point is one value of a Series.
type Point struct {
	Time  time.Time
	Value float64
}

// StartPrometheus starts Prometheus and waits until it is ready.
func StartPrometheus(t T, options PrometheusOptions) *Prometheus {
	t.Helper()
	addr := FreeAddr(t)
	p := &Prometheus{Addr: addr, URL: "http://" + addr, WriteURL: "http://" + addr + "/api/v1/write"}
	if options.ConfigFile == "" {
		window := max(0, cmp.Or(options.OutOfOrderWindow, 30*24*time.Hour))
		options.ConfigFile = WriteFile(t, "prometheus.yml", fmt.Sprintf(
			"storage:\n  tsdb:\n    out_of_order_time_window: %dms\n%s\n", window.Milliseconds(), options.Config))
	}
	p.Process = Command{
		Path: Tool(t, "prometheus"),
		Args: append([]string{
			"--config.file=" + options.ConfigFile,
			"--storage.tsdb.path=" + t.TempDir(),
			"--web.listen-address=" + addr,
			"--web.enable-remote-write-receiver",
		}, options.Flags...),
		Ready: Healthy(p.URL + "/-/ready"),
	}.Start(t)
	return p
}

// Query evaluates PromQL now. A range selector, such as up[1h], gives the raw
// samples with their own times; anything else gives one point for each series.
func (p *Prometheus) Query(promql string) ([]Series, error) { return query(p.URL, promql) }

func query(server, promql string) ([]Series, error) {
	body, err := Get(server + "/api/v1/query?query=" + url.QueryEscape(promql))
	if err != nil {
		return nil, err
	}
	var reply struct {
		Data struct {
			Result []struct {
				Series
				Value *Point
			}
		}
	}
	if err := json.Unmarshal([]byte(body), &reply); err != nil {
		return nil, fmt.Errorf("%s must give a vector or a range: %w", promql, err)
	}
	var all []Series
	for _, result := range reply.Data.Result {
		if result.Value != nil {
			result.Points = []Point{*result.Value}
		}
		all = append(all, result.Series)
	}
	return all, nil
}

// UnmarshalJSON reads Prometheus's form, [seconds, "value"].
func (p *Point) UnmarshalJSON(data []byte) error {
	var (
		seconds float64
		value   string
	)
	err := json.Unmarshal(data, &[]any{&seconds, &value})
	if err != nil {
		return err
	}
	p.Time = time.UnixMilli(int64(math.Round(seconds * 1000)))
	p.Value, err = strconv.ParseFloat(value, 64)
	return err
}
