package mqtt

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"
)

const (
	// PingBytes is what a ping and its answer cost as a [Meter] counts them, with TLS.
	PingBytes = 2 * (2 + 22 + 2*headerBytes)

	day = 24 * time.Hour
	// A longer keepalive is tried after a day, and after twice as long each time that it fails.
	firstTrialWait, maxTrialWait = day, 32 * day
)

// DailyPingBytes returns what a keepalive costs a link that is idle between its heartbeats.
func DailyPingBytes(keepAlive, heartbeat time.Duration) int64 {
	return int64(day/heartbeat) * int64((heartbeat-1)/keepAlive) * PingBytes
}

// keepAlive finds the time between pings that a NAT needs. It halves the idle time that a connection did not survive.
type keepAlive struct {
	o      Options
	period time.Duration
	saved  time.Duration
	// beforeTrial is the period to go back to if the trial of a longer one fails. It is zero outside a trial.
	beforeTrial time.Duration
	trialAt     time.Time
	trialAfter  time.Duration
	// tooCostly stops the learning until the next trial.
	tooCostly bool
}

func newKeepAlive(o Options, now time.Time) *keepAlive {
	k := &keepAlive{o: o, period: o.KeepAlive, trialAfter: firstTrialWait, trialAt: now.Add(firstTrialWait)}
	if k.learns() {
		text, _ := os.ReadFile(o.KeepAliveFile) // without it, the period is learned again
		if stored, _ := time.ParseDuration(strings.TrimSpace(string(text))); stored >= minIdle/2 && stored < k.period && k.affordable(stored, 0) {
			k.period = stored
		}
	}
	k.saved = k.period
	return k
}

func (k *keepAlive) learns() bool { return k.o.Heartbeat > 0 && !k.o.FixedKeepAlive }

// affordable reports whether pings fit the budget, or at least cost less than connecting for each heartbeat.
func (k *keepAlive) affordable(period time.Duration, connectBytes int64) bool {
	return k.o.MaxDailyPingBytes == 0 || DailyPingBytes(period, k.o.Heartbeat) <= max(k.o.MaxDailyPingBytes, int64(day/k.o.Heartbeat)*connectBytes)
}

// dropped shortens the period after a connection did not survive an idle time. connectBytes is what opening that connection cost.
func (k *keepAlive) dropped(now time.Time, idle time.Duration, connectBytes int64) {
	if !k.learns() || k.tooCostly {
		return
	}
	period := (min(idle, k.period) / 2).Round(100 * time.Millisecond)
	if k.beforeTrial > 0 && idle > k.beforeTrial+k.beforeTrial/10 {
		period, k.trialAfter = k.beforeTrial, min(2*k.trialAfter, maxTrialWait)
	}
	k.beforeTrial, k.trialAt = 0, now.Add(k.trialAfter)
	if k.tooCostly = !k.affordable(period, connectBytes); k.tooCostly {
		k.period = k.o.KeepAlive
		k.o.Log.Warn().Stringer("keepalive", period).Int64("bytesPerDay", DailyPingBytes(period, k.o.Heartbeat)).
			Msg("the pings to keep an idle connection do not fit --daily-bytes; will reconnect each time it sends, which costs less")
		return
	}
	k.period = max(period, minIdle/2)
	k.o.Log.Info().Stringer("idle", rounded(idle)).Stringer("keepalive", k.period).Msg("an idle connection was dropped; will ping more often")
}

// tryLonger lengthens the period by half, since it may have been learned on another network, or from a chance failure.
func (k *keepAlive) tryLonger(now time.Time) {
	k.beforeTrial, k.tooCostly, k.trialAt = 0, false, now.Add(k.trialAfter)
	if k.period == k.o.KeepAlive {
		return
	}
	k.beforeTrial, k.period = k.period, k.period+k.period/2
	if k.period >= min(k.o.Heartbeat, k.o.KeepAlive) {
		k.period = k.o.KeepAlive
	}
}

// save needs no fsync, since a lost period is learned again.
func (k *keepAlive) save() {
	if k.o.KeepAliveFile == "" || k.saved == k.period {
		return
	}
	var err error
	if k.saved = k.period; k.period == k.o.KeepAlive {
		err = os.Remove(k.o.KeepAliveFile)
	} else {
		err = os.WriteFile(k.o.KeepAliveFile, []byte(k.period.String()+"\n"), 0o600)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		k.o.Log.Warn().Err(err).Msg("cannot store the keepalive; it will be learned again after a restart")
	}
}

// pingPeriod returns the period if it calls for pings between heartbeats, or else zero.
func (k *keepAlive) pingPeriod() time.Duration {
	if k.period >= k.o.Heartbeat {
		return 0
	}
	return k.period
}
