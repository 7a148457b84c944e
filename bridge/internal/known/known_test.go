package known

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/internal/protocol/metrics"
	"github.com/outvane/outvane/topics"
)

func start(path string, log *strings.Builder) *Devices {
	figures, limits := metrics.New(nil, zerolog.Nop()), fleet.DefaultLimits()
	limits.Devices = 3
	recorder := history.NewRecorder(history.Options{Metrics: figures, Now: time.Now})
	return New(fleet.New(fleet.Options{Name: "f", Limits: limits, History: recorder, Metrics: figures, Now: time.Now}), limits, path, zerolog.New(log))
}

func (k *Devices) hear(device string, kind topics.Kind, payload string, retained bool) {
	m := mqtt.Message{Topic: topics.Topic{Fleet: "f", Device: device, Kind: kind}.String(), Payload: []byte(payload), Retained: retained}
	k.fleet.Received(m)
	k.Received(m)
}

const state = `{"heartbeatSeconds":60,"labels":{"site":"oslo"}}`

func (k *Devices) list() (text string) {
	for d := range k.fleet.Devices() {
		text += fmt.Sprintf("%s:%d", d.Name, d.Liveness)
		if s := k.State(d.Name); s != nil {
			text += ":" + s.Labels["site"]
		}
		text += " "
	}
	return strings.TrimSpace(text)
}

func TestDevicesOutlastTheBridgeAndTheBroker(t *testing.T) {
	var log strings.Builder
	path := filepath.Join(t.TempDir(), "fleet", "devices.json")
	k := start(path, &log)
	k.hear("dead", topics.KindState, state, true)
	k.hear("garbage", topics.KindState, `{"heartbeatSeconds":"x"}`, true)
	k.hear("retired", topics.KindPresence, `{"online":false,"reason":"LinkLost","connectionId":"c","runId":"r"}`, true)
	k.hear("live", topics.KindState, state, false)
	k.hear("stopped", topics.KindState, state, false)
	k.hear("stopped", topics.KindPresence, `{"online":false,"reason":"Stopped","connectionId":"c","runId":"r"}`, false)
	k.save()

	k = start(path, &log)
	k.hear("too-many", topics.KindState, state, true)
	if got, want := k.list(), "dead:0:oslo live:0:oslo stopped:2:oslo"; got != want {
		t.Errorf("after a restart: got %q, want %q", got, want)
	}
	k.fleet.Forget("dead")
	k.save()
	if got, want := start(path, &log).list(), "live:0:oslo stopped:2:oslo"; got != want || log.Len() > 0 {
		t.Errorf("after retiring one: got %q, want %q; the log says %s", got, want, &log)
	}
}

func TestInAClusterARetainedStateMakesNoDevice(t *testing.T) {
	k := start("", &strings.Builder{})
	if k.hear("deleted", topics.KindState, state, true); k.list() != "" || k.State("deleted") == nil {
		t.Errorf("the fleet has %q, and the state is %v", k.list(), k.State("deleted"))
	}
}

func TestAFileThatCannotBeReadIsKept(t *testing.T) {
	for _, text := range []string{`{"format":1,"devices":{"a"`, `{"format":2}`} {
		var log strings.Builder
		path := filepath.Join(t.TempDir(), "devices.json")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		k := start(path, &log)
		k.hear("new", topics.KindState, state, true)
		k.save()
		if kept, _ := os.ReadFile(path + ".unreadable"); string(kept) != text || !strings.Contains(log.String(), "cannot be read") || start(path, &log).list() != "new:0:oslo" {
			t.Errorf("%s: kept %q, and the log says %s", text, kept, &log)
		}
	}
}
