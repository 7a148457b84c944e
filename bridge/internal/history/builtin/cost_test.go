package builtin

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/rules"
)

func nest(depth int, inner, format string) string {
	for range depth {
		inner = fmt.Sprintf(format, inner)
	}
	return inner
}

func TestAQueryCannotMakeEndlessLabels(t *testing.T) {
	t.Parallel()
	r := open(t, Options{})
	appender := r.Appender(t.Context())
	for i := range 3000 {
		_, err := appender.Append(0, labels.FromStrings("__name__", "many", "a", strconv.Itoa(i)), noon.UnixMilli(), 1)
		check(t, err)
	}
	check(t, appender.Commit())
	const seed, swap = `label_replace(vector(1), "a", "x", "", "")`, `label_replace(%s, "a", "$2-$1", "a", "(.)(.*)")`
	long := strings.Repeat("x", 60<<10)
	for query, want := range map[string]error{
		nest(20, seed, `label_join(%s, "a", "", "a", "a")`):                                errLabelsTooLong,
		nest(20, seed, `label_replace(%s, ("a"), ("$1$1"), "a", "(.*)")`):                  errLabelsTooLong,
		nest(10, seed, `label_join(label_join(%s, "b", "", "a", "a"), "a", "", "b", "b")`): errLabelsTooLong,
		`label_replace(many, "b", "` + long + `", "", "")`:                                 errTooManyLabels,
		`count_values by (a) ("` + long + `", many)`:                                       errTooManyLabels,
		nest(3, "many", `label_join(%s, "a", "-", "a", "__name__")`):                       nil,
		nest(100, `many{a="1"}`, `label_replace(%s, "b", "$1", "a", "(.*)")`):              nil,
		strings.Repeat(fmt.Sprintf(swap, `many{a="12"}`)+" or ", 30) + seed:                nil,
	} {
		if _, err := rules.EngineQueryFunc(r.Engine(), r.Store)(t.Context(), query, noon); !errors.Is(err, want) {
			t.Errorf("%.100s gives %v, want %v", query, err, want)
		}
	}
}

func TestCostlyPromQLIsNotParsed(t *testing.T) {
	t.Parallel()
	repeats := "(" + strings.Repeat("x", 300) + "){1000}"
	for query, want := range map[string]string{
		nest(1001, "1", "(%s)"):                                         "1000 operators",
		strings.Repeat("1+", 1001) + "1":                                "1000 operators",
		strings.Repeat("-", 1001) + "1":                                 "1000 operators",
		`up{a=~"` + repeats + `"}`:                                      "regular expressions",
		`label_replace(up, "a", "", "a", "a)|(` + repeats + `")`:        "regular expressions",
		`up{a="` + repeats + `"}`:                                       "",
		`up{a=~"` + strings.Repeat(`pi-1234\\.lyon|`, 4000) + `x{63}"}`: "",
		`up{a="` + strings.Repeat("(", 2000) + `"} # ((`:                "",
		`up{a=~"(`: "",
	} {
		if err := CheckCost(MaxQueryOperators, query); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s gives %v, want %q", query, err, want)
		}
	}
}

func TestCountValuesCannotMakeEndlessSeries(t *testing.T) {
	t.Parallel()
	r := open(t, Options{})
	appender := r.Appender(t.Context())
	for i := range 1000 {
		_, err := appender.Append(0, labels.FromStrings("__name__", "many", "a", strconv.Itoa(i)), noon.UnixMilli(), float64(i%2))
		check(t, err)
	}
	check(t, appender.Commit())
	long := strings.Repeat("x", 60<<10)
	for text, want := range map[string]struct {
		series int
		err    error
	}{
		`count_values("v", many)`:                                                                  {series: 2},
		`count_values by (a) (("v"), (many))`:                                                      {series: 1000},
		`count_values("n", count_values without (a) ("v", many))`:                                  {series: 1},
		`count_values by (__name__) ("v", many @ start())`:                                         {series: 2},
		`count_values("v", vector(time()))`:                                                        {series: 200},
		`count_values by (a) ("v", many + time() % 50)`:                                            {err: errTooManyValues},
		`count_values without () ("v", many + time() % 50)`:                                        {err: errTooManyValues},
		`count(count_over_time(count_values("v", vector(time()))[1h:1s]))`:                         {err: errTooManyValues},
		`label_replace(count_values by (a) ("v", many + time() % 3), "b", "` + long + `", "", "")`: {err: errTooManyValues},
	} {
		query, err := r.Engine().NewRangeQuery(t.Context(), r.Store, nil, text, noon, noon.Add(199*time.Second), time.Second)
		check(t, err)
		result := query.Exec(t.Context())
		if matrix, _ := result.Value.(promql.Matrix); !errors.Is(result.Err, want.err) || len(matrix) != want.series {
			t.Errorf("%.100s gives %d series and %v, want %v", text, len(matrix), result.Err, want)
		}
		query.Close()
	}
}
