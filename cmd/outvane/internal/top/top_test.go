package top

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"

	"github.com/outvane/outvane/cmd/outvane/internal/monitor"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/topics"
)

func message(device string, kind topics.Kind, format string, args ...any) mqtt.Message {
	return mqtt.Message{Topic: topics.Topic{Fleet: "f", Device: device, Kind: kind}.String(), Payload: fmt.Appendf(nil, format, args...)}
}

func sample(device string, seq, cpu, pending int) mqtt.Message {
	return message(device, topics.KindSample, `{"runId":"r","seq":%d,"cpu":{"usagePercent":%d},"memory":{"totalBytes":100,"availableBytes":60},
		"filesystems":[{"mount":"/","totalBytes":10,"usedBytes":3,"availableBytes":7},{"mount":"/snap","totalBytes":1,"usedBytes":1,"readOnly":true}],
		"temperatures":[{"sensor":"a","celsius":41},{"sensor":"b","celsius":55.4}],"buffer":{"produced":%d,"pending":%[3]d}}`, seq, cpu, pending)
}

func add(f *monitor.Fleet, device, version, conditions string, cpu, pending int) {
	if !strings.Contains(conditions, `"Ready"`) {
		conditions = strings.TrimSuffix(`{"type":"Ready","status":true,"reason":"EdgeReady"},`+conditions, ",")
	}
	f.Received(message(device, topics.KindState, `{"agentVersion":"%s","heartbeatSeconds":10,"labels":{"site":"%c"},"conditions":[%s]}`, version, device[0], conditions))
	f.Received(sample(device, 1, cpu, pending))
}

func smallFleet() *monitor.Fleet {
	f := monitor.NewFleet(nil)
	add(f, "calm", "1.0", "", 90, 0)
	add(f, "draining", "1.0", "", 20, 400)
	add(f, "hot", "1.0", `{"type":"ThermalPressure","status":true,"reason":"Hot"},{"type":"DiskPressure","status":true,"reason":"Full"}`, 30, 0)
	add(f, "stopped", "0.9", "", 99, 0)
	f.Received(message("stopped", topics.KindPresence, `{"reason":"Stopped","connectionId":"c","runId":"r"}`))
	add(f, "unready", `x y\u001b[2J`, `{"type":"Ready","reason":"EdgeNotReady","message":"no\ncamera"}`, 10, 0)
	return f
}

func start(f *monitor.Fleet, width, height int) *model {
	m := newModel(f, Options{Fleet: "f"})
	m.Update(tea.WindowSizeMsg{Width: width, Height: height})
	m.Update(refresh{})
	return m
}

func (m *model) keys(keys ...string) {
	for _, key := range keys {
		code, special := map[string]rune{"enter": tea.KeyEnter, "esc": tea.KeyEscape, "down": tea.KeyDown, "backspace": tea.KeyBackspace}[key]
		if special {
			m.Update(tea.KeyPressMsg{Code: code})
		} else {
			m.Update(tea.KeyPressMsg{Code: rune(key[0]), Text: key})
		}
	}
}

func (m *model) screen() string { return ansi.Strip(m.View().Content) }

func TestPrint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := smallFleet()
		time.Sleep(7 * time.Second)
		var out strings.Builder
		if err := Print(&out, f.Snapshot(), Options{}); err != nil {
			t.Fatal(err)
		}
		want := `NAME     STATE    AGE  CPU  MEM DISK TEMP  GPU BACKLOG VERSION    CONDITIONS
unready  NotReady  7s  10%  40%  30%  55C    -       0 x_y\x1b[2J -
stopped  Stopped   7s    -    -    -    -    -       - 0.9        -
hot      Ready     7s  30%  40%  30%  55C    -       0 1.0        DiskPressure,ThermalPressure
draining Ready     7s  20%  40%  30%  55C    -     400 1.0        -
calm     Ready     7s  90%  40%  30%  55C    -       0 1.0        -
`
		if diff := cmp.Diff(want, out.String()); diff != "" {
			t.Error(diff)
		}
	})
}

func TestKeysSortAndFilter(t *testing.T) {
	for _, c := range [][2]string{
		{"s", "calm draining hot stopped unready"},
		{"s s", "calm hot draining unready stopped"},
		{"s s r", "unready draining hot calm stopped"},
		{"S S", "draining calm hot unready stopped"},
		{"/ T h e r m", "hot"},
		{"/ n o t r enter", "unready"},
		{"/ q backspace s i t e = d enter", "draining"},
		{"/ q enter esc", "unready stopped hot draining calm"},
	} {
		m := start(smallFleet(), 80, 24)
		m.keys(strings.Fields(c[0])...)
		var names []string
		for _, line := range strings.Split(m.screen(), "\n")[2:23] {
			names = append(names, strings.Fields(line + " ")[:min(1, len(line))]...)
		}
		if got := strings.Join(names, " "); got != c[1] {
			t.Errorf("after %s: got %s, want %s", c[0], got, c[1])
		}
	}
}

func TestTheCursorFollowsItsDeviceIntoTheDetails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := smallFleet()
		m := start(f, 80, 24)
		m.keys("down", "j", "j")
		add(f, "another", "1.0", `{"type":"Ready","reason":"EdgeNotReady"}`, 0, 0)
		time.Sleep(10 * time.Second)
		f.Received(message("draining", topics.KindPresence, `{"online":true,"connectionId":"c","runId":"r"}`))
		f.Received(sample("draining", 2, 100, 300))
		m.Update(refresh{})
		m.keys("enter")
		for _, want := range []string{"\ndraining\n", "CPU:          100%  ▂ █\n", "Backlog:      300   █ ▇\n", "█████░░░░░░░░░░░░░░░ 100 of 400, about 30s left"} {
			if !strings.Contains(m.screen(), want) {
				t.Errorf("no %q in\n%s", want, m.screen())
			}
		}
	})
}

func TestEveryScreenFitsItsTerminal(t *testing.T) {
	f := smallFleet()
	add(f, strings.Repeat("long-", 11)+"name-42", strings.Repeat("版", 300), "", 100, 1<<40)
	for _, size := range [][2]int{{80, 24}, {200, 60}, {40, 5}, {1, 3}} {
		for _, keys := range []string{"", "G", "G enter", "enter G", "/ z z z enter enter j"} {
			m := start(f, size[0], size[1])
			m.keys(strings.Fields(keys)...)
			lines := strings.Split(m.screen(), "\n")
			if len(lines) != size[1] || slices.ContainsFunc(lines, func(line string) bool { return ansi.StringWidth(line) > size[0] }) {
				t.Errorf("%v after %q:\n%s", size, keys, m.screen())
			}
		}
	}
	screen := start(f, 80, 24).screen()
	for _, want := range []string{" VERSION CONDITIONS\n", "me-42 Ready", "Disk,Th"} {
		if !strings.Contains(screen, want) {
			t.Errorf("80 columns have no room for %q:\n%s", want, screen)
		}
	}
}

func TestALostLinkIsTheHeadline(t *testing.T) {
	f := smallFleet()
	f.LinkDown(errors.New("EOF"))
	if screen := start(f, 80, 24).screen(); !strings.HasPrefix(screen, "No link to the broker") || strings.Count(screen, "Unknown") != 4 || strings.Contains(screen, "%") {
		t.Error(screen)
	}
}

func TestSparkline(t *testing.T) {
	if got := sparkline([]float32{-5, 0, 50, float32(math.NaN()), 100, 900}, 100); got != "▁▁▅ ██" {
		t.Error(got)
	}
}

func BenchmarkTenThousandDevices(b *testing.B) {
	f := monitor.NewFleet(nil)
	for i := range 10_000 {
		add(f, fmt.Sprintf("device-%05d", i), "1.0", "", i%100, i%7)
	}
	m := start(f, 120, 50)
	b.Run("refresh", func(b *testing.B) {
		for b.Loop() {
			f.Tick(time.Time{})
			m.Update(refresh{})
			m.View()
		}
	})
	b.Run("key", func(b *testing.B) {
		for b.Loop() {
			m.keys("down")
			m.View()
		}
	})
	b.Run("sample", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			f.Received(sample(fmt.Sprintf("device-%05d", i%10_000), 2+i, 50, 0))
		}
	})
}
