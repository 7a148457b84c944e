package mqtt

import (
	"testing"
	"time"
)

var epoch = time.Unix(1e9, 0)

func second(n float64) time.Time { return epoch.Add(time.Duration(n * float64(time.Second))) }

func TestALinkThatAnswersEachSendingNeedsNoPing(t *testing.T) {
	for _, roundTrip := range []float64{0.05, 8} {
		p := pings{period: 30 * time.Second, roundTrip: second(roundTrip).Sub(epoch), lastRead: epoch, survived: 10 * time.Second}
		for at := 10.0; at < 1000; at += 10 {
			if p.dueBeforeMessage(second(at)) {
				t.Fatalf("a ping goes with the sending at %v s", at)
			}
			if p.wrote(second(at), 1000); p.due().Before(second(at + roundTrip)) {
				t.Fatalf("a ping is due before the answer to the sending at %v s", at)
			}
			p.read(second(at + roundTrip))
		}
	}
}

func TestSilenceIsAllowedForByRoundTripAndBytes(t *testing.T) {
	for name, c := range map[string]struct {
		roundTrip     time.Duration
		bytes         int
		overdue, dead float64
	}{
		"a quick link":    {0, 0, 2, 30},
		"a long one":      {20 * time.Second, 0, 42, 80},
		"a large message": {0, 50_000, 202, 402},
	} {
		p := pings{period: 11 * time.Second, roundTrip: c.roundTrip, lastRead: epoch}
		p.wrote(epoch, c.bytes)
		p.pinged(epoch)
		p.wrote(second(1), 1<<20)
		p.pinged(second(1))
		if overdue, dead := p.deadlines(); !overdue.Equal(second(c.overdue)) || !dead.Equal(second(c.dead)) {
			t.Errorf("%s: overdue after %v, and dead after %v", name, overdue.Sub(epoch), dead.Sub(epoch))
		}
		p.read(second(1.5))
		if _, dead := p.deadlines(); !dead.IsZero() {
			t.Errorf("%s: a byte from the broker is no answer", name)
		}
	}
}

func TestOnlyAnIdleTimeThatWasNeverSurvivedIsSuspected(t *testing.T) {
	p := pings{period: time.Hour, lastRead: epoch}
	if !p.dueBeforeMessage(second(60)) {
		t.Error("the first sending after a minute goes without a ping")
	}
	if p.wrote(second(60), 1000); !p.idleLongerThanSurvived(second(90)) || p.idle(second(90)) != time.Minute {
		t.Errorf("without an answer, the idle time is %v", p.idle(second(90)))
	}
	if p.read(second(61)); p.idleLongerThanSurvived(second(122)) || !p.idleLongerThanSurvived(second(180)) {
		t.Errorf("it has survived %v", p.survived)
	}
}
