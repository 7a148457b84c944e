package scrape

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/textparse"

	"github.com/outvane/outvane/topics"
)

// ours returns what a bridge reads of a text, as one line for each series.
func ours(t testing.TB, text string) (all []string, failed *failure) {
	metrics, failed := parse(strings.NewReader(text), Config{}.takes)
	if failed != nil {
		return nil, failed
	}
	var s topics.Scrape
	wire, err := json.Marshal(topics.Scrape{Job: "j", Up: new(true), Metrics: metrics})
	if err = errors.Join(err, json.Unmarshal(wire, &s), s.Validate()); err != nil {
		t.Fatalf("%q gives a scrape that the bridge would refuse: %v", text, err)
	}
	for name, m := range s.Metrics {
		for _, row := range m.Series {
			b := labels.NewBuilder(labels.FromStrings("__name__", name))
			for i, label := range m.Labels {
				b.Set(label, row[i])
			}
			value, _ := strconv.ParseFloat(row[len(m.Labels)], 64)
			all = append(all, fmt.Sprintf("%s %x", b.Labels(), math.Float64bits(value)))
		}
	}
	slices.Sort(all)
	return all, nil
}

// theirs is ours with Prometheus's parser.
func theirs(text string) (all []string, err error) {
	seen := map[string]bool{}
	for p := textparse.NewPromParser([]byte(text), labels.NewSymbolTable(), false); ; {
		entry, err := p.Next()
		if errors.Is(err, io.EOF) {
			slices.Sort(all)
			return all, nil
		} else if err != nil {
			return nil, err
		}
		if entry != textparse.EntrySeries {
			continue
		}
		var set labels.Labels
		p.Labels(&set)
		_, _, value := p.Series()
		if set = set.WithoutEmpty(); !seen[set.String()] {
			seen[set.String()], all = true, append(all, fmt.Sprintf("%s %x", set, math.Float64bits(value)))
		}
	}
}

var goodTexts = []string{
	"",
	"# HELP a \"{ \\\\ \\n\n# TYPE a counter\n#\n\na 1\n",
	"a 1",
	"a:b_c9{} 1e3 1700000000000\n",
	"a \t{ x = \"1\" , Y=\"2\", } \t-0 \n",
	"a NaN\nb +Inf\nc -Inf\nd nan\ne Inf\nf 1.7976931348623157e308\ng 5e-324\nh 9007199254740993\ni .5\n",
	`a{x="q\"uote",y="back\\slash",z="new\nline",w="\t stays",v="\\n",u="}, #"} 1`,
	`{"my.metric/é","a label"="日本語",b="<&>"} 1` + "\n" + `{b="2","my.metric/é"} 2` + "\n" + `{"q\"uote"} 3`,
	"h_bucket{le=\"0.5\"} 1\nh_bucket{le=\"+Inf\"} 2\nh_sum 0.7\nh_count 2\ns{quantile=\"0.9\"} NaN\n",
	"a 1\na{x=\"1\"} 2\na{y=\"1\"} 3\na{y=\"1\",x=\"1\"} 4\n",
	"a{x=\"\"} 1\na 2\nb{x=\"1\",y=\"2\"} 1\nb{y=\"2\",x=\"1\"} 2\n",
}

func TestTextsReadAsInPrometheus(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	texts := slices.Clone(goodTexts)
	for range 300 {
		var text strings.Builder
		for range 5 {
			text.WriteString(pick("a{", "b:c {", `{"d.é",`))
			for _, i := range random.Perm(4)[:random.IntN(4)] {
				fmt.Fprintf(&text, `%s%s="%s%s",`, []string{"x", "Z", `"y y"`, "_w"}[i], pick("", " "), pick("", `\\`, `\"`, `\n`, "é", ","), pick("", "n", "}", `\x`))
			}
			fmt.Fprintf(&text, "} %v%s\n", math.Float64frombits(random.Uint64()), pick("", " 17", " "))
		}
		texts = append(texts, text.String())
	}
	for _, text := range texts {
		got, failed := ours(t, text)
		want, err := theirs(text)
		if diff := cmp.Diff(want, got); failed != nil || err != nil || diff != "" {
			t.Errorf("%q: ours fails with %v, theirs with %v\n%s", text, failed, err, diff)
		}
	}
}

// With a type, Prometheus respells le and quantile. It also takes an indent for a part of the name, and a NUL for the end.
var quirks = regexp.MustCompile(`(?m)TYPE|^[ \t]|\x00`)

func FuzzParse(f *testing.F) {
	for _, text := range goodTexts {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, failed := ours(t, text)
		if failed != nil || quirks.MatchString(text) {
			return
		}
		if want, err := theirs(text); err == nil && !slices.Equal(want, got) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestOpenMetricsAndFilesFromWindowsAreRead(t *testing.T) {
	want, _ := theirs("a_total{x=\"1\"} 17\nb 2\n")
	for _, text := range []string{
		"# TYPE a counter\n# UNIT a s\na_total{x=\"1\"} 17.0 1520879607.789 # {trace_id=\"k\"} 0.67\nb 2 # {} 1\n# EOF\n",
		"\uFEFFa_total{x=\"1\"} 17\r\n\r\n  b 2\r\n",
	} {
		if got, failed := ours(t, text); failed != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v", text, got, failed)
		}
	}
}

func lines(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format+"\n", i)
	}
	return text.String()
}

func TestABadOrHugeTextSaysWhy(t *testing.T) {
	for text, want := range map[string]string{
		"ok 1\n<html>":                 `Malformed line 2: expected a metric's name at "<html>"`,
		"a":                            `Malformed line 1: "" is not a number`,
		"a 1,5":                        `Malformed line 1: "1,5" is not a number`,
		"a 0x1p2":                      `Malformed line 1: "0x1p2" is not a number`,
		"a 1e999":                      `Malformed line 1: "1e999" is not a number`,
		"a 1 2 3":                      `Malformed line 1: "3" follows the value`,
		`a{x="1} 1`:                    "Malformed line 1: a quote is not closed",
		`a{x=1} 1`:                     `Malformed line 1: expected =" at "1} 1"`,
		`a{x="1" y="2"} 1`:             "Malformed line 1: expected a comma or }",
		`a{x="1",x=""} 1`:              `Malformed line 1: "a" has the label "x" twice`,
		`a{__name__="ALERTS"} 1`:       `Malformed line 1: "a" has the label "__name__" twice`,
		"a{x=\"\xe9\"} 1":              `Malformed line 1: "\xe9" is not UTF-8`,
		"{\"a\x1b\"} 1":                `Malformed line 1: the name "a\x1b" must be`,
		lines(2001, `a{n="%d"} 1`):     "TooLarge line 2001: there are over 2000 series",
		lines(27, `a{n%d="x"} 1`):      `TooLarge line 27: "a" has over 26 labels`,
		"#" + strings.Repeat("x", 1e5): "TooLarge a line has over 64 KiB",
		`a{x="` + strings.Repeat("x", 1025) + `"} 1`:          `TooLarge line 1: the label "x" has over 1024 bytes`,
		lines(200, `a{n="%d`+strings.Repeat("x", 999)+`"} 1`): "TooLarge line 130: the series take over 128 KiB",
	} {
		if _, failed := ours(t, text); failed == nil || !strings.HasPrefix(fmt.Sprint(failed.reason, " ", failed.error), want) {
			t.Errorf("%.40q: got %v, want %s", text, failed, want)
		}
	}
}
