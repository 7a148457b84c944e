package history

import "testing"

func TestAPartialSampleIsStoredAndMustComeAgain(t *testing.T) {
	r, stored := newRig(t), 0
	r.verdict = func(Record) Result {
		stored++
		return Result{Outcome: Stored}
	}
	r.o.Totals = func(record Record) Record {
		record.Sample.Partial = record.Sample.Partial || record.Sample.Seq == 3
		return record
	}
	heartbeat := live("edge", 1, 0)
	heartbeat.Sample.Partial = true
	r.Live(heartbeat)
	r.Backlog("edge", pack(line(1, now, ""), line(2, now, ""), line(3, now, "")))
	r.Flush(t.Context())
	r.expect("partial:1-1 stored:1-2 partial:3-3")
	if stored != 4 {
		t.Errorf("the sink got %d records, want 4", stored)
	}
}
