package top

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/outvane/outvane/cmd/outvane/internal/monitor"
	"github.com/outvane/outvane/topics"
)

func TestProgramsMetricsShow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := monitor.NewFleet(nil)
		add(f, "camera", "1.0", "", 5, 0)
		add(f, "plain", "1.0", "", 5, 0)
		seq := 1
		speak := func(fps, peak, frames int, node string) {
			seq++
			f.Received(message("camera", topics.KindSample, `{"runId":"r","seq":%d,"buffer":{},
				"reports":[{"object":"job.batch/a/j","source":"default","metrics":{"fps":%d,"x\u001b[2J y":0.5},"counters":{"frames":%d},"peaks":[{"metric":"fps","value":%d,"ageMillis":9}]}],
				"scrapes":[{"job":"db","up":false,"reason":"Timeout"},{"job":"node"%s}]}`, seq, fps, frames, peak, node))
		}
		const node = `,"up":true,"metrics":{"load":{"labels":["cpu"],"series":[["0","1.5"],["a\nb","NaN"]]}}`
		has := func(text string, parts ...string) {
			t.Helper()
			for _, part := range parts {
				if !strings.Contains(text, part) {
					t.Errorf("%q is missing from\n%s", part, text)
				}
			}
		}
		speak(10, 10, 100, node)
		var table strings.Builder
		if err := Print(&table, f.Snapshot(), Options{}); err != nil {
			t.Fatal(err)
		}
		has(table.String(), "CONDITIONS METRICS\n", ` db=Timeout,fps=10,x\x1b[2J_y=0.5,frames=100`+"\n", " -          -\n")

		m := start(f, 80, 40)
		m.keys("enter")
		has(m.screen(), "node is up, with 2 series", "db is down: Timeout")
		speak(10, 80, 110, node)
		speak(40, 40, 190, "")
		has(m.screen(), "▂█▅         40 fps", " ▂█        190 frames", `█        1.5 load{cpu="0"}`, `NaN load{cpu="a\nb"}`)

		f.Received(message("camera", topics.KindPresence, `{"reason":"Stopped","connectionId":"c","runId":"r"}`))
		if strings.Contains(m.screen(), "fps") {
			t.Errorf("a stopped device shows its metrics:\n%s", m.screen())
		}
	})
}
