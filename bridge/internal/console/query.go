package console

import (
	"math"
	"net/http"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"

	"github.com/outvane/outvane/bridge/internal/history/builtin"
)

const (
	// maxSteps is Prometheus's limit too.
	maxSteps = 11_000
	// lookback is Prometheus's default.
	lookback = 5 * time.Minute
	// maxQueryBytes is room for a dashboard's list of 2,000 devices. The parser's work is not under the time limit.
	maxQueryBytes = 64 << 10
	// maxFormatOperators bounds the operators of a query to pretty-print, since the time for that is cubic in the query's depth.
	maxFormatOperators = 200
)

func queryParameter(r *http.Request) (string, error) {
	text := r.FormValue("query")
	if len(text) > maxQueryBytes {
		return "", badParameter("query", "it is longer than %d bytes", maxQueryBytes)
	}
	return text, nil
}

func (a *historyAPI) query(w http.ResponseWriter, r *http.Request) error {
	at, err := timeParameter(r, "time", time.Now())
	if err != nil {
		return err
	}
	return a.evaluate(w, r, func(options promql.QueryOpts, text string) (promql.Query, error) {
		return a.Store.Engine().NewInstantQuery(r.Context(), a.Store, options, text, at)
	})
}

func (a *historyAPI) queryRange(w http.ResponseWriter, r *http.Request) error {
	for _, name := range []string{"start", "end"} {
		if r.FormValue(name) == "" {
			return badParameter(name, "it is missing")
		}
	}
	start, end, err := periodParameters(r, "start", "end")
	if err != nil {
		return err
	}
	step, err := durationParameter(r, "step", 0)
	if err != nil {
		return err
	}
	if (end.UnixMilli()-start.UnixMilli())/step.Milliseconds() > maxSteps {
		return badParameter("step", "it gives more than %d points for each series: use a longer one", maxSteps)
	}
	return a.evaluate(w, r, func(options promql.QueryOpts, text string) (promql.Query, error) {
		return a.Store.Engine().NewRangeQuery(r.Context(), a.Store, options, text, start, end, step)
	})
}

func (a *historyAPI) evaluate(w http.ResponseWriter, r *http.Request, prepare func(promql.QueryOpts, string) (promql.Query, error)) error {
	text, err := queryParameter(r)
	if err != nil {
		return err
	}
	limit, err := limitParameter(r, math.MaxInt, math.MaxInt)
	if err != nil {
		return err
	}
	delta, err := durationParameter(r, "lookback_delta", lookback)
	if err != nil {
		return err
	}
	query, err := prepare(promql.NewPrometheusQueryOpts(false, delta), text)
	if err != nil {
		return badParameter("query", "%v", err)
	}
	defer query.Close()
	result := query.Exec(r.Context())
	if result.Err != nil {
		return result.Err
	}
	n := envelope{Status: "success"}
	n.Warnings, n.Infos = result.Warnings.AsStrings(text, 10, 10)
	n.Warnings = append(n.Warnings, a.caveats()...)
	switch value := result.Value.(type) {
	case promql.Matrix:
		value, n.Warnings = truncateList(value, limit, n.Warnings)
		return writeResult(w, n, "matrix", value)
	case promql.Vector:
		value, n.Warnings = truncateList(value, limit, n.Warnings)
		return writeResult(w, n, "vector", value)
	default:
		// Grafana reads the fields in this order.
		return writeData(w, struct {
			Type   parser.ValueType `json:"resultType"`
			Result parser.Value     `json:"result"`
		}{value.Type(), value}, n.Warnings...)
	}
}

func (a *historyAPI) formatQuery(w http.ResponseWriter, r *http.Request) error {
	text, err := queryParameter(r)
	if err != nil {
		return err
	}
	if err := builtin.CheckCost(maxFormatOperators, text); err != nil {
		return badParameter("query", "%v", err)
	}
	expr, err := a.parser.ParseExpr(text)
	if err != nil {
		return badParameter("query", "%v", err)
	}
	return writeData(w, expr.Pretty(0))
}
