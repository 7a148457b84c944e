package builtin

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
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
