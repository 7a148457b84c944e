package localapi

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

var nonFiniteBodies = map[string]string{
	`{"metrics": {"fps": 3, "loss": NaN}}`:               "metrics.loss: is NaN, and JSON has only finite numbers: leave the value out",
	`{"counters": {"n": Infinity}}`:                      "counters.n: is Infinity,",
	`{"status": {"a": {}, "b": [1, [2], -Infinity]}}`:    "status.b[2]: is -Infinity,",
	`{"status": {"note": "NaN \" NaN"}, "metrics": nan}`: "metrics: is nan,",
	`{"metrics":{"a\nb":-inf}}`:                          `metrics."a\nb": is -inf,`,
	`NaN`:                                                "body: is NaN,",
	`{"metrics" {"loss": NaN}}`:                          "body: is not JSON",
	`{"metrics": {"loss": NaNa}}`:                        "body: is not JSON",
}

func TestANumberThatIsNotFiniteIsNamed(t *testing.T) {
	for body, want := range nonFiniteBodies {
		if _, err := parseBody([]byte(body)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", body, err, want)
		}
	}
}

func TestNullStandsInOnlyForNumbers(t *testing.T) {
	got := nullForNonFinite([]byte(`{"NaN": [NaN,-Infinity, -1e3], "a\\": Infinity, "b": "\" NaN"}`))
	if want := `{"NaN": [null,null, -1e3], "a\\": null, "b": "\" NaN"}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzNonFinite(f *testing.F) {
	for body := range nonFiniteBodies {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = parseBody(data)
		if clean := nullForNonFinite(data); json.Valid(data) && !bytes.Equal(clean, data) {
			t.Errorf("%q became %q", data, clean)
		}
	})
}
