package console

import (
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/outvane/outvane/bridge/internal/history/builtin"
)

const (
	// maxListed bounds a list of labels, values or series.
	maxListed    = 100_000
	maxSelectors = 100
)

// A listing is a request for label names, label values or series, with its open querier.
type listing struct {
	storage.Querier
	start, end int64
	selectors  [][]*labels.Matcher
	limit      int
}

func (a *historyAPI) openListing(r *http.Request) (*listing, error) {
	start, end, err := periodParameters(r, "start", "end")
	if err != nil {
		return nil, err
	}
	l := &listing{start: start.UnixMilli(), end: end.UnixMilli()}
	if l.limit, err = limitParameter(r, maxListed, maxListed); err != nil {
		return nil, err
	}
	texts := r.Form["match[]"]
	if len(texts) > maxSelectors || len(strings.Join(texts, "")) > maxQueryBytes {
		return nil, badParameter("match[]", "give at most %d, of %d bytes in all", maxSelectors, maxQueryBytes)
	}
	if err := builtin.CheckCost(builtin.MaxQueryOperators, texts...); err != nil {
		return nil, badParameter("match[]", "%v", err)
	}
	if l.selectors, err = a.parser.ParseMetricSelectors(texts); err != nil {
		return nil, badParameter("match[]", "%v", err)
	}
	for _, selector := range l.selectors {
		if !slices.ContainsFunc(selector, func(m *labels.Matcher) bool { return !m.Matches("") }) {
			return nil, badParameter("match[]", "each needs a matcher that does not match an empty value")
		}
	}
	l.Querier, err = a.Store.Querier(l.start, l.end)
	return l, err
}

type textLister func(*listing, *storage.LabelHints, []*labels.Matcher) ([]string, annotations.Annotations, error)

func (a *historyAPI) listTexts(w http.ResponseWriter, r *http.Request, list textLister) error {
	l, err := a.openListing(r)
	if err != nil {
		return err
	}
	defer l.Close()
	if len(l.selectors) == 0 {
		l.selectors = [][]*labels.Matcher{nil}
	}
	var all []string
	for _, selector := range l.selectors {
		texts, _, err := list(l, &storage.LabelHints{Limit: l.limit + 1}, selector)
		if err != nil {
			return err
		}
		all = append(all, texts...)
		slices.Sort(all)
		all = slices.Compact(all)
		all = all[:min(len(all), l.limit+1)]
	}
	all, warnings := truncateList(all, l.limit, a.caveats())
	return writeData(w, all, warnings...) // before the querier closes, since the strings point into its mapped files
}

func (a *historyAPI) labelNames(w http.ResponseWriter, r *http.Request) error {
	return a.listTexts(w, r, func(l *listing, hints *storage.LabelHints, selector []*labels.Matcher) ([]string, annotations.Annotations, error) {
		return l.LabelNames(r.Context(), hints, selector...)
	})
}

func (a *historyAPI) labelValues(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	if strings.HasPrefix(name, "U__") { // Grafana's escaping of a name with a dot or another special character
		name = model.UnescapeName(name, model.ValueEncodingEscaping)
	}
	return a.listTexts(w, r, func(l *listing, hints *storage.LabelHints, selector []*labels.Matcher) ([]string, annotations.Annotations, error) {
		return l.LabelValues(r.Context(), name, hints, selector...)
	})
}

func (a *historyAPI) series(w http.ResponseWriter, r *http.Request) error {
	if len(r.Form["match[]"]) == 0 {
		return badParameter("match[]", "it is missing")
	}
	l, err := a.openListing(r)
	if err != nil {
		return err
	}
	defer l.Close()
	var sets []storage.SeriesSet
	for _, selector := range l.selectors {
		sets = append(sets, l.Select(r.Context(), true, &storage.SelectHints{Start: l.start, End: l.end, Func: "series"}, selector...))
	}
	set := storage.NewMergeSeriesSet(sets, 0, storage.ChainedSeriesMerge)
	var all []labels.Labels
	for len(all) <= l.limit && set.Next() {
		if err := r.Context().Err(); err != nil {
			return err
		}
		all = append(all, set.At().Labels())
	}
	if err := set.Err(); err != nil {
		return err
	}
	all, warnings := truncateList(all, l.limit, a.caveats())
	return writeData(w, all, warnings...)
}
