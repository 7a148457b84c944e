package settings

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/outvane/outvane/topics"
)

// read returns a device's settings, and a function that rewrites its file.
func read(t *testing.T, file string, args ...string) (*Local, func(string)) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "agent.yaml")
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(file)
	local, err := Read(append([]string{"--config", path}, args...), io.Discard, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return local, write
}

func edge(name string, priority int32, settings string) EdgeConfig {
	return EdgeConfig{name, priority, json.RawMessage(settings)}
}

func TestEverySettingIsClassified(t *testing.T) {
	var want, got []string
	Flags().VisitAll(func(f *flag.Flag) {
		if f.Name != "config" && f.Name != "version" && !Flags().IsAction(f.Name) {
			want = append(want, f.Name)
		}
	})
	for field := range reflect.TypeFor[sections]().Fields() {
		want = append(want, field.Tag.Get("yaml"))
	}
	for _, key := range Keys() {
		if got = append(got, key.Flag); (key.Why == "") != (key.Remote == Open && key.risky == nil) {
			t.Errorf("%s: say why just where an EdgeConfig can be refused", key.Flag)
		}
	}
	slices.Sort(want)
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("give each setting one line in Keys:\n got %v\nwant %v", got, want)
	}
}

// A live key that is kept with the fixed ones would change in the state, and nowhere else.
func TestAKeyIsLiveIfARunTakesIt(t *testing.T) {
	for _, key := range Keys() {
		c, s := declare()
		f := s.Lookup(key.Flag)
		if f == nil || key.Flag == "log-format" { // it shares a field with the level
			continue
		}
		before := c.fixed
		changed := slices.ContainsFunc([]string{"true", "7m", "7", "700Ki", "/a", "a", "example.com/a=1", "a=b", "192.0.2.1", "broker", "debug"}, func(text string) bool {
			return f.Value.Set(text) == nil && f.Value.String() != f.DefValue
		})
		if isFixed := !reflect.DeepEqual(c.fixed, before); !changed || isFixed != (key.Apply == Restart) {
			t.Errorf("%s: changed %v, among the fixed fields %v", key.Flag, changed, isFixed)
		}
	}
}

func TestPrecedence(t *testing.T) {
	t.Setenv("OUTVANE_LOG_LEVEL", "warn")
	local, _ := read(t, "{interval: 20s, units: [a], packages: [p], thresholds: {celsius: 70, diskUsedPercent: 70, clearAfter: 1m}, "+
		"scrape: [{name: own, url: 'http://10.0.0.1/x'}, {name: both, url: 'http://10.0.0.1/x'}]}", "--reserved-memory", "1Mi")
	strong := edge("a", 5, `{"interval": "40s", "logLevel": "debug", "reservedMemory": 5, "thresholds": {"celsius": 90}, "packages": null}`)
	configs := []EdgeConfig{
		edge("c", 0, `{"interval": "30s", "units": ["c"], "thresholds": {"celsius": 80, "certificateLeft": "7d"}}`), strong,
		edge("b", 0, `{"units": ["b"], "scrape": [{"name": "both", "url": "http://[::1]:9100/metrics"}]}`),
	}
	want := `[{flag  map[reservedMemory:1Mi]} {variable  map[logLevel:warn]} {EdgeConfig a map[interval:40s thresholds.celsius:90]} ` +
		`{EdgeConfig b map[scrape.both:http://[::1]:9100]} {EdgeConfig c map[thresholds.certificateLeft:7d units:c]} ` +
		`{file  map[packages:p scrape.own:http://10.0.0.1 thresholds.clearAfter:1m0s thresholds.diskUsedPercent:70]}]`
	for range 2 {
		c, err := local.With(configs)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(c.Sources()); got != want || c.Interval != 40*time.Second || c.Thresholds.Celsius != 90 || len(c.Scrape) != 2 {
			t.Errorf("got %s\nwant %s", got, want)
		}
		slices.Reverse(configs)
	}
	if got := local.Pinned(strong); !slices.Equal(got, []string{"logLevel", "reservedMemory"}) {
		t.Errorf("pinned: %v", got)
	}
	if own := local.Own(); own.Interval != 20*time.Second || own.Scrape[1].URL != "http://10.0.0.1/x" {
		t.Errorf("the device's own settings have changed: %+v", own)
	}
}

func TestWhatNeedsAllowing(t *testing.T) {
	scrape := func(url string) string { return fmt.Sprintf(`{"scrape": [{"name": "a", "url": %q}]}`, url) }
	for _, c := range []struct{ own, settings, allow string }{
		{"", `{"checks": [{"name": "A", "socket": "127.0.0.1:1"}]}`, "checks"},
		{"checks", `{"checks": [{"name": "A", "command": ["true"]}]}`, "checks.command"},
		{"", scrape("http://192.0.2.1/metrics"), "scrape"},
		{"", scrape("http://localhost.example.com/metrics"), "scrape"},
		{"", scrape("http://127.0.0.1:8080/quit"), "scrape"},
		{"", scrape("http://127.0.0.1:8080/metrics/../quit"), "scrape"},
		{"", scrape("http://127.0.0.1:9115/metrics?target=example.com"), "scrape"},
		{"", `{"broker": "mqtt://example.com"}`, "broker"},
		{"", `{"passwordFile": "/a"}`, "passwordFile"},
		{"", `{"nvmlHelper": "/a"}`, "nvmlHelper"},
		{"", `{"apiListen": "127.0.0.1:1"}`, "apiListen"},
		{"", `{"labels": {"site": "a"}}`, "labels"},
		{"", `{"publishUnitLogs": true}`, "publishUnitLogs"},
		{"", `{"devicePlugins": "/a"}`, "devicePlugins"},
		{"", `{"interval": "1d"}`, "interval"},
		{"", `{"sendInterval": "2h"}`, "sendInterval"},
		{"", `{"commitInterval": "1h"}`, "commitInterval"},
		{"", `{"bufferBytes": "1Mi"}`, "bufferBytes"},
		{"", `{"maxMessageBytes": 8192}`, "maxMessageBytes"},
		{"", `{"sendInterval": "1h", "dailyBytes": "100k"}`, "dailyBytes"},
		{"", `{"dailyBytes": 0}`, "dailyBytes"},
	} {
		configs := []EdgeConfig{edge("a", 0, c.settings)}
		local, _ := read(t, "{dailyBytes: 1G, allowRemote: ["+c.own+"]}")
		if _, err := local.With(configs); err == nil || !strings.Contains(err.Error(), "add "+c.allow+" to allowRemote") {
			t.Errorf("%s: got %v", c.settings, err)
		}
		local, _ = read(t, "dailyBytes: 1G", "--allow-remote", c.own+","+c.allow)
		if _, err := local.With(configs); err != nil {
			t.Errorf("%s, once allowed: %v", c.settings, err)
		}
	}
}

func TestTheCloudDoesNotChooseWhoseLogsArePublished(t *testing.T) {
	for _, c := range []struct {
		file, units string
		refused     bool
	}{
		{"publishUnitLogs: true", `["a", "*"]`, true},
		{"publishUnitLogs: true", `["a"]`, false},
		{"publishUnitLogs: false", `["*"]`, false},
		{"publishUnitLogs: true, allowRemote: [units]", `["*"]`, false},
		{"publishUnitLogs: true, allowRemote: [publishUnitLogs]", `["*"]`, false},
	} {
		local, _ := read(t, "{units: [a, b], "+c.file+"}")
		_, err := local.With([]EdgeConfig{edge("a", 0, `{"units": `+c.units+`}`)})
		if (err != nil) != c.refused || c.refused && !strings.Contains(err.Error(), "add units to allowRemote") {
			t.Errorf("%s with %s: got %v", c.units, c.file, err)
		}
	}
}

func TestBadEdgeConfigsSayWhy(t *testing.T) {
	local, _ := read(t, "{allowRemote: [checks], checks: [{name: Own, command: ['true']}]}")
	for settings, want := range map[string]string{
		`{"allowRemote": ["broker"]}`:     "allowRemote: can be set only on the device",
		`{"dataDir": "/a"}`:               "dataDir: can be set only on the device",
		`{"name": "other"}`:               "name: can be set only on the device",
		`{"config": "/a"}`:                `"config" is not a key that this agent`,
		`{"reset": true}`:                 `"reset" is not a key that this agent`,
		`{"<<": {"broker": "a"}}`:         `"<<" is not a key that this agent`,
		`{"Broker": "a"}`:                 `"Broker" is not a key that this agent`,
		`{"thresholds": {"humidity": 1}}`: `"thresholds.humidity" is not a key that this agent`,
		`{"checks": [{"name": "A", "<<": {"command": ["true"]}}]}`:                   `"checks[0].<<" is not a key that this agent`,
		`{"checks": [{"name": "Own", "command": ["false"]}]}`:                        "add checks.command to allowRemote",
		`{"checks": [{"name": "A", "socket": "/a"}, {"name": "A", "socket": "/b"}]}`: "is used twice",
		`{"checks": {}}`:                     "checks: is not a list",
		`{"thresholds": {"celsius": "hot"}}`: "thresholds.celsius: ",
		`{"thresholds": {"celsius": 900}}`:   "thresholds.celsius is out of range",
		`{"interval": 10}`:                   "interval: use a duration",
		`{"sendInterval": "1s"}`:             "is shorter than the interval",
		`{"dailyBytes": "1k"}`:               "a heartbeat every 10s alone needs",
		`[]`:                                 "settings: is not a map",
	} {
		if _, err := local.With([]EdgeConfig{edge("a", 0, settings)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
	if _, err := local.With([]EdgeConfig{edge("a", 0, `{"checks": [{"name": "A", "socket": "/a"}]}`)}); err != nil {
		t.Errorf("the device's own command is held against an EdgeConfig: %v", err)
	}
	for _, allow := range []string{"dataDir", "allowRemote", "publish-unit-logs", "*", "checks.command"} {
		if _, err := Read([]string{"--allow-remote", allow}, io.Discard, io.Discard); err == nil {
			t.Errorf("%s can be allowed", allow)
		}
	}
}

func TestReloadKeepsWhatNeedsARestart(t *testing.T) {
	local, write := read(t, "{broker: 'mqtt://a', name: a, dataDir: /nowhere, interval: 20s, units: [a]}")
	write("{broker: 'mqtt://b', name: a, dataDir: /nowhere, apiListen: '127.0.0.1:1', interval: 30s}")
	next, err := local.Reload()
	if err != nil {
		t.Fatal(err)
	}
	c, err := next.With([]EdgeConfig{edge("a", 0, `{"logLevel": "warn"}`)})
	if err != nil || c.Interval != 30*time.Second || c.Units != nil || c.Broker.URL != "mqtt://a" || c.APIListen != "" || local.Own().NeedsRestart(c) {
		t.Errorf("got %+v, %v", c, err)
	}
	if got := next.NeedRestart(); !slices.Equal(got, []string{"broker", "apiListen"}) {
		t.Errorf("need a restart: %v", got)
	}
	if again, err := next.Reload(); err != nil || !slices.Equal(again.NeedRestart(), next.NeedRestart()) {
		t.Errorf("a second reload: %+v, %v", again, err)
	}
	for _, bad := range []string{"interval: 30", "intervall: 30s", "{broker: 'http://b', name: a}"} {
		write(bad)
		if _, err := next.Reload(); err == nil {
			t.Errorf("%s is taken", bad)
		}
	}
}

func TestTheStateHasNoSecretAndFewBytes(t *testing.T) {
	local, _ := read(t, `{broker: "wss://a/SECRET?sig=SECRET", username: SECRET, scrape: [{name: a, url: "https://u:SECRET@a/SECRET?k=SECRET"}],
		checks: [{name: A, command: [curl, SECRET]}, {name: B, http: "https://SECRET@a/SECRET"}]}`)
	if text := fmt.Sprint(local.Own().Sources()); strings.Contains(text, "SECRET") || !strings.Contains(text, "checks.B:https://a") {
		t.Error(text)
	}
	local, _ = read(t, "", "--bundle", "/etc/outvane/bundle.yaml", "--data-dir", "/var/lib/outvane", "--socket", "/run/outvane/agent.sock")
	text, err := json.Marshal(topics.Settings{Defaults: topics.DefaultSettingsDigest, Sources: local.Own().Sources()})
	if t.Logf("%d bytes", len(text)); err != nil || len(text) > 200 {
		t.Errorf("a packaged agent's settings take %d bytes (%v): %s", len(text), err, text)
	}
}
