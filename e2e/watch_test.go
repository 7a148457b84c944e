package e2e

import (
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/topics"
)

var colourCode = regexp.MustCompile(`\x1b\[([0-9;]*;)?3[1-8][;m]`)

func TestTopShowsAnOutageAndItsDrain(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	s.StartBridge()
	s.StartAgent("calm")
	cut := s.StartAgent("cut", "--interval", "200ms")
	leaveGhost(t, s, "ghost")
	top := openScreen(t, viewer(s, "top"))
	top.await(`^Fleet \w+: 3 devices, 2 Ready, 1 Lost`, `VERSION +CONDITIONS\nghost +Lost( +-){7} \\x1b\]0`, `^calm +Ready +\ds +\d+% +\d+% +\d+%`)
	top.await(`^cut +Ready +\ds +\d+%`)

	cut.Link.Cut()
	top.await(`CONDITIONS\ncut +Lost +\d+s( +-){6}`)
	top.press("/cut\r\r")
	top.await(`^State: +Lost for \d+s: `, `^Memory: +- +[▁-█]+`)
	cut.AwaitPending(10)
	cut.Link.Restore()
	top.await(`^State: +Ready for \d+s`, `^Memory: +\d+% +[▁-█]+`, `^Drain: +█{20} all \d\d+, finished`)

	top.press("\r/\x15ghost\r\r")
	top.await(`^Had problems: DiskPressure is true: full\\nState: forged\\u009b2J`)
	if raw := top.quit("q"); strings.Contains(raw, "\x1b]0;forged") || strings.Contains(raw, "\u009b") || !colourCode.MatchString(raw) {
		t.Errorf("want colour, and no control character from a device: %q", raw)
	}
}

func TestTopCallsNoDeviceLostForItsOwnLink(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	s.StartAgent("a", "--delivery", "broker")
	link := sandbox.StartProxy(t, s.Broker.Addr)
	top := openScreen(t, viewer(s, "top", "--broker", s.Broker.URLVia(link)), "NO_COLOR=yes")
	top.await(`^a +Ready`)
	link.Blackhole(sandbox.Both)
	top.await(`^a +Unknown`)
	link.Cut()
	top.await(`^No link to the broker`, `^a +Unknown`)
	link.Restore()
	top.await(`^Fleet`, `^a +Ready`)
	if raw := top.quit("\x03"); colourCode.MatchString(raw) {
		t.Errorf("colour despite NO_COLOR: %q", raw)
	}
}

func TestTopPrintsOnceIntoAPipe(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	s.StartAgent("a", "--delivery", "broker", "--labels", "site=oslo")
	stopped := s.StartAgent("b", "--delivery", "broker")
	stopped.AwaitDrained()
	if err := stopped.Stop(); err != nil {
		t.Fatal(err)
	}
	leaveGhost(t, s, "ghost")
	out := awaitPrinted(t, viewer(s, "top", "--sort", "name"), `\ANAME +STATE.*\na +Ready +\ds +\d+%.*\nb +Stopped.*\nghost +(Lost|Unknown) .*DiskPressure\n\z`)
	if strings.Contains(out, "\x1b") {
		t.Errorf("an escape sequence in %q", out)
	}
	awaitPrinted(t, viewer(s, "top", "--filter", "site=oslo", "--wait", "0s"), `\ANAME.*\na .*\n\z`)
	awaitPrinted(t, viewer(s, "__complete", "describe", "g"), `\Aghost\n:4\n`)
}

func TestWatchTellsOfChangesAndUnpacksBacklogs(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{})
	s.StartBridge()
	text := viewer(s, "watch").Start(t)
	filtered := viewer(s, "watch", "pi-*", "--type", "event,sample", "-o", "json").Start(t)
	text.AwaitLog("connected to the broker")
	filtered.AwaitLog("connected to the broker")
	config, plug := cameraCheck(t)
	s.StartAgent("other")
	pi := s.StartAgent("pi-1", "--interval", "200ms", "--config", config)
	awaitStreamed(t, text, `^\d\d:\d\d:\d\d pi-1 +status +Ready$`, `other +status +Ready$`)
	pi.Do(http.MethodPut, "/v1/reports/edgeservice/default/camera", `{"status":{"phase":"Ready"},"metrics":{"fps":30}}`)
	awaitStreamed(t, text, `pi-1 +report +edgeservice.outvane.dev/default/camera: {"phase":"Ready"} fps=30$`)

	pi.Link.Cut()
	plug(false)
	awaitStreamed(t, text, `pi-1 +status +Lost: `)
	awaitMore(pi, 3) // so that there is a backlog, however soon it reconnects
	pi.Link.Restore()
	awaitStreamed(t, text, `pi-1 +status +NotReady: Camera: `, `pi-1 +event +Camera is false`, `pi-1 +backlog +\d+ samples and \d+ events?, from `)
	awaitStreamed(t, filtered, `"type":"sample".*"backlog":true,"payload":{"runId"`)

	forged := "\x1b[2J\n00:00:00 pi-2 status Ready\u009b"
	payload, err := topics.Encode(topics.Event{Stamp: topics.Stamp{RunID: "r", Seq: 1}, Type: topics.Rebooted, Message: forged})
	if err != nil {
		t.Fatal(err)
	}
	s.Tap().Publish(s.Topic("pi-9", topics.KindEvent), payload)
	awaitStreamed(t, text, `pi-9 +event +Rebooted: \\x1b\[2J\\n00:00:00 pi-2 status Ready\\u009b$`)
	awaitStreamed(t, filtered, `pi-9`)
	if err := errors.Join(text.Stop(), filtered.Stop()); err != nil {
		t.Errorf("SIGTERM ended watch with %v", err)
	}
	t.Log(text.Log())

	for line := range strings.Lines(filtered.Log()) {
		var change struct {
			Device, Type string
			Payload      struct{ Message string }
		}
		err := json.Unmarshal([]byte(line), &change)
		if err != nil || change.Device == "other" || change.Type == "status" || strings.ContainsAny(line, "\x1b\u009b") ||
			change.Device == "pi-9" && change.Payload.Message != forged {
			t.Errorf("the filtered stream has %q: %v", line, err)
		}
	}
}

func TestViewerNeedsOnlyToReadDevices(t *testing.T) {
	s := newStackWith(t, nil, sandbox.BrokerOptions{
		Passwords: map[string]string{"a": "one", "viewer": "two"},
		ACL:       "user a\ntopic outvane/#\nuser viewer\ntopic read outvane/v1/+/devices/#\n",
	})
	s.StartAgent("a", "--delivery", "broker", "--username", "a", "--password-file", sandbox.WriteFile(t, "password", "one"))
	if _, err := viewer(s, "watch").Output(t); err == nil || !strings.Contains(err.Error(), "check the username") {
		t.Errorf("with no login: %v", err)
	}
	watch := viewer(s, "watch", "a", "--type", "all", "--username", "viewer", "--password-file", sandbox.WriteFile(t, "password", "two\r\n")).Start(t)
	awaitStreamed(t, watch, ` a +sample +CPU \d+%, memory \d+%`)
}
