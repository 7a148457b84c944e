package builtin

import (
	"errors"
	"testing"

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
