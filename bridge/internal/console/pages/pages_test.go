package pages

import (
	"context"
	"errors"
	"math"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/outvane/outvane/bridge/internal/console/view"
)

var everyPage = []string{"/", "/devices/a", "/devices/offline", "/objects", "/objects/edgeservice/default/a", "/events", "/availability", "/joining"}

func get(source view.Source, path string) *httptest.ResponseRecorder {
	mux, w := http.NewServeMux(), httptest.NewRecorder()
	Register(mux, source)
	mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w
}

func TestADevicesTextStaysTextAndNothingIsInline(t *testing.T) {
	s := newSample()
	s.suffix = `"'><blink onclick=x>/../?#` + "\u202e"
	for _, path := range everyPage {
		w := get(s, path)
		if w.Code != http.StatusOK || w.Header().Get("Content-Security-Policy") != ContentSecurityPolicy || !strings.Contains(w.Body.String(), "&lt;blink") {
			t.Fatalf("%s: %d, %v, %s", path, w.Code, w.Header(), w.Body)
		}
		doc, err := html.Parse(w.Body)
		if err != nil {
			t.Fatal(err)
		}
		for n := range doc.Descendants() {
			if n.Type == html.TextNode && strings.Contains(n.Data, "\u202e") {
				t.Errorf("%s: %q can turn the text round", path, n.Data)
			}
			if n.Type == html.ElementNode && (n.Data == "blink" || n.Data == "style" || n.Data == "script" && n.FirstChild != nil) {
				t.Errorf("%s has an element %s", path, n.Data)
			}
			for _, a := range n.Attr {
				if a.Key == "style" || strings.HasPrefix(a.Key, "on") || a.Key == "href" && strings.Contains(a.Val, "/../") {
					t.Errorf("%s has %s=%q", path, a.Key, a.Val)
				}
			}
		}
	}
}

func TestTheFirstPageOfALargeFleetIsSmall(t *testing.T) {
	s := newSample()
	s.devices, s.suffix = 10_000, strings.Repeat("x", 48)
	body := get(s, "/").Body.String()
	t.Logf("%d bytes", len(body))
	if len(body) > 200_000 || !strings.Contains(body, "1–50 of 10,000") {
		t.Errorf("it has %d bytes, or lacks its pager", len(body))
	}
}

func TestEveryPageSaysWhatTheBridgeHasLost(t *testing.T) {
	s := newSample()
	down := view.Dependency{State: view.Down, Since: before(3)}
	s.status.Broker, s.status.Cluster, s.status.History = down, down, down
	for _, path := range append(everyPage, "/devices/nobody") {
		lost, well := get(s, path).Body.String(), get(newSample(), path).Body.String()
		for _, want := range []string{"cannot hear the devices", "has lost its cluster", "History is not working", "No broker"} {
			if !strings.Contains(lost, want) || strings.Contains(well, want) {
				t.Errorf("%s must say %q then, and only then", path, want)
			}
		}
	}
}

func TestAllIsWellOnlyIfEveryDeviceIsKnownToBeReady(t *testing.T) {
	v := view.Fleet{Status: newSample().status, Totals: view.Totals{Devices: 2, ByState: map[view.DeviceState]int{view.Ready: 2}}}
	well := noAttentionLabel(v)
	v.Totals.Devices++
	if unsure := noAttentionLabel(v); well.health != view.Good || unsure.health != view.Unknown {
		t.Errorf("got %v and %v", well, unsure)
	}
}

func TestAnErrorSaysWhatToDo(t *testing.T) {
	for path, want := range map[string]struct {
		code int
		text string
	}{
		"/devices/nobody":            {404, "Go to the fleet"},
		"/nowhere":                   {404, "Go to the fleet"},
		"/devices/broken":            {503, "The store is closed"},
		"/?label=site":               {400, "such as site=lyon"},
		"/?page=-1":                  {400, "a number from 1"},
		"/events?range=soon":         {400, "such as 6h"},
		"/devices/a?from=2026-01-01": {400, "such as 2026-11-30T08:00:00Z"},
	} {
		if w := get(newSample(), path); w.Code != want.code || !strings.Contains(w.Body.String(), want.text) {
			t.Errorf("%s gives %d, and should give %v", path, w.Code, want)
		}
	}
}

func TestEveryAssetOfAPageIsServed(t *testing.T) {
	found := regexp.MustCompile(AssetsPath+`[^"]+`).FindAllString(get(newSample(), "/").Body.String(), -1)
	if files, _ := assets.ReadDir("assets"); len(found) != len(files) {
		t.Errorf("the page names %v, of %d files", found, len(files))
	}
	for _, path := range found {
		if w := get(nil, path); w.Code != http.StatusOK || !strings.Contains(w.Header().Get("Cache-Control"), "immutable") {
			t.Errorf("%s gives %d, %v", path, w.Code, w.Header())
		}
	}
}

func TestAGapIsNeverDrawnThrough(t *testing.T) {
	gap := view.Value(math.NaN())
	c := view.Chart{Unit: view.Percent, Start: before(10.5), StepSeconds: 60, Lines: []view.Line{{Values: []view.Value{0, 50, gap, 100, gap, view.Value(math.Inf(1)), gap, gap, gap, gap, gap}}}}
	line := newPlot(c, before(10), now).lines[0]
	if line.stroke != "M0,200 100,100" || line.dots != "M300,0h0" || strings.Count(line.area, "M") != 1 || line.last != "no data" || !strings.HasPrefix(line.values, "0%|50%||100%|") {
		t.Errorf("got %+v", line)
	}
}

func TestAnAxisHoldsEveryValue(t *testing.T) {
	values := []float64{0, 1, -1, 1e-9, 0.3, 99.9, 101, -87, 1023, 3.7e9, 1e300, math.MaxFloat64, -math.MaxFloat64, math.SmallestNonzeroFloat64}
	for _, unit := range []view.Unit{"", view.Percent, view.Bytes, view.Celsius} {
		for _, a := range values {
			for _, b := range values {
				c := view.Chart{Unit: unit, Start: before(1), StepSeconds: 60, Lines: []view.Line{{Values: []view.Value{view.Value(a), view.Value(b)}}}}
				low, high := axis(c)
				if stroke := newPlot(c, before(1), now).lines[0].stroke; low > min(a, b) || high < max(a, b) || strings.ContainsAny(stroke, "NI-") {
					t.Errorf("%g and %g %s: the axis is %g to %g, and the line %s", a, b, unit, low, high, stroke)
				}
			}
		}
	}
}

func TestValuesHaveUnits(t *testing.T) {
	got := []string{
		measure(1536, view.BytesPerSecond), measure(-87.25, view.DBm), measure(0.004567, ""), measure(1234567, view.PerSecond), count(-123456),
		availability(new(0.999999)), availability(new(1.0)), availability(nil), wholeMeasure(nil, view.Percent),
	}
	if want := []string{"1.5 KiB/s", "-87.2 dBm", "0.00457", "1.23M/s", "-123,456", "99.99%", "100%", "Unknown", absent}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestANameStaysOneArgumentInAShell(t *testing.T) {
	for _, name := range []string{"pi-7", "", "a b", "$(echo x)", "`echo x`", "a'; echo x; '", `a\`, "a\necho x", "!!", "~", "*", "é\x1b[201~1", "--all"} {
		line := commandFor("set -- x", name)
		out, err := exec.Command("bash", "-c", line+`; shift; printf '[%s]' "$@"`).Output()
		want := "[" + name + "]"
		if name == "--all" {
			want = "[--]" + want
		}
		if err != nil || string(out) != want || text(line) != line {
			t.Errorf("%s gives %q, %v", line, out, err)
		}
	}
}

func TestNothingNeedsAttentionOnlyIfAllIsKnown(t *testing.T) {
	for i, v := range []view.Fleet{{AlertsMissing: "No rules."}, {UnknownObjects: 1}, {Status: view.Status{Warnings: []string{"Unread."}}}} {
		if v.Status.Broker.State = view.Up; strings.Contains(noAttentionLabel(v).words, "Nothing") {
			t.Errorf("case %d says %q", i, noAttentionLabel(v).words)
		}
	}
}

func TestWhatIsKnownShowsBesideWhatIsMissing(t *testing.T) {
	var page strings.Builder
	err := errors.Join(
		alerts(view.Events{AlertsMissing: "No watchdog.", Alerts: []view.Alert{{Name: "TillDown"}}}).Render(t.Context(), &page),
		devicePage(view.Device{History: view.History{Missing: "No sample.", Events: []view.Event{{Message: "Found offline"}}}}, view.DeviceRange).Render(t.Context(), &page),
	)
	for _, want := range []string{"No watchdog.", "TillDown", "No sample.", "Found offline"} {
		if err != nil || !strings.Contains(page.String(), want) {
			t.Errorf("it lacks %q: %v", want, err)
		}
	}
}

func TestACommandNamesItsFleet(t *testing.T) {
	if !strings.Contains(get(newSample(), "/joining").Body.String(), "<code>outvane --fleet shops approve ") {
		t.Error("the command to approve does not name the fleet")
	}
	for fleet, line := range map[string]string{"default": "outvane approve a", "shops": "kubectl get job/a"} {
		if got := inFleet(context.WithValue(t.Context(), fleetKey{}, fleet), line); got != line {
			t.Errorf("got %s", got)
		}
	}
}
