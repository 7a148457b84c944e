package builtin

import (
	"errors"
	"strconv"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/rules"
)

func TestARuleCannotAskForEndlessSteps(t *testing.T) {
	t.Parallel()
	r := open(t, Options{})
	evaluate := rules.EngineQueryFunc(r.Engine(), r.Store)
	if _, err := evaluate(t.Context(), "sum_over_time(vector(1)[1y:1ms])", noon); !errors.Is(err, errTooManySteps) {
		t.Errorf("a year in milliseconds gives %v", err)
	}
	if got, err := evaluate(t.Context(), "sum_over_time(vector(1)[1h:])", noon); err != nil || got[0].F != 60 {
		t.Errorf("an hour in minutes gives %v, %v", got, err)
	}
}

func TestOnlyRulesMaySelectAnyNumberOfSeries(t *testing.T) {
	t.Parallel()
	r := open(t, Options{})
	appender := r.Appender(t.Context())
	for i := range MaxQuerySeries + 1 {
		_, err := appender.Append(0, labels.FromStrings("__name__", "many", "n", strconv.Itoa(i)), noon.UnixMilli(), 1)
		check(t, err)
	}
	check(t, appender.Commit())
	if _, err := rules.EngineQueryFunc(r.Engine(), r.Store)(t.Context(), "count(many)", noon); !errors.Is(err, errTooManySeries) {
		t.Errorf("a query gives %v", err)
	}
	if got, err := rules.EngineQueryFunc(r.Engine(), r.ForRules())(t.Context(), "count(many)", noon); err != nil || got[0].F != MaxQuerySeries+1 {
		t.Errorf("a rule gives %v, %v", got, err)
	}
}
