package mqtt

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

const handshakeBytes = 6000

// behindNAT lets k learn until its connection holds or it gives up, and returns how many were dropped.
func behindNAT(k *keepAlive, forgets time.Duration) (drops int) {
	for ; min(k.period, k.o.Heartbeat) > forgets && !k.tooCostly; drops++ {
		k.dropped(epoch, min(k.period, k.o.Heartbeat), handshakeBytes)
	}
	return drops
}

func TestTheKeepAliveIsLearnedWithinTheBudget(t *testing.T) {
	for name, c := range map[string]struct {
		heartbeat, forgets time.Duration
		budget             int64
		want               time.Duration
	}{
		"no budget":                       {time.Hour, time.Minute, 0, 37500 * time.Millisecond},
		"within it":                       {time.Hour, time.Minute, 1e6, 37500 * time.Millisecond},
		"over it, and connecting is less": {time.Hour, time.Minute, 1e5, 10 * time.Minute},
		"over it, and connecting is more": {5 * time.Minute, 4 * time.Minute, 1, 150 * time.Second},
	} {
		o := ForDevice(Broker{}, "f", "a", c.heartbeat)
		o.MaxDailyPingBytes = c.budget
		k := newKeepAlive(o, epoch)
		if behindNAT(k, c.forgets); k.period != c.want {
			t.Errorf("%s: got %v, want %v", name, k.period, c.want)
		}
	}
}

func TestAGivenKeepAliveStays(t *testing.T) {
	o := ForDevice(Broker{}, "f", "a", time.Hour)
	o.FixedKeepAlive, o.KeepAliveFile = true, filepath.Join(t.TempDir(), "keepalive")
	if err := os.WriteFile(o.KeepAliveFile, []byte("30s\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	k := newKeepAlive(o, epoch)
	if k.dropped(epoch, time.Minute, handshakeBytes); k.period != o.KeepAlive {
		t.Errorf("it became %v", k.period)
	}
}

func TestALearnedKeepAliveOutlastsARestartAndNotItsNAT(t *testing.T) {
	o := ForDevice(Broker{}, "f", "a", 5*time.Minute)
	o.KeepAliveFile = filepath.Join(t.TempDir(), "keepalive")
	k := newKeepAlive(o, epoch)
	behindNAT(k, 100*time.Second)
	k.save()
	if k = newKeepAlive(o, epoch); k.period != 75*time.Second {
		t.Fatalf("after a restart it is %v", k.period)
	}
	k.tryLonger(epoch)
	if drops := behindNAT(k, 100*time.Second); drops != 1 || k.period != 75*time.Second || k.trialAt.Sub(epoch) != 2*day {
		t.Errorf("a failed trial cost %d connections, and left %v until %v", drops, k.period, k.trialAt.Sub(epoch))
	}
	for range 4 {
		k.tryLonger(epoch)
		k.save()
	}
	if _, err := os.Stat(o.KeepAliveFile); k.pingPeriod() != 0 || err == nil {
		t.Errorf("without the NAT it is %v, and its file: %v", k.period, err)
	}
}
