package uplink

import (
	"encoding/json"
	"math"
	"time"

	"github.com/outvane/outvane/internal/mqtt"
)

const (
	budgetKey = "budget"
	day       = 24 * time.Hour
	// heartbeatOverhead is what a live sample costs beyond its payload: its topic, its ack, TLS and TCP/IP.
	heartbeatOverhead = 600
	// typicalSampleBytes stands in for a sample's size until one has been made.
	typicalSampleBytes = 1000
	// stateShare of the budget is kept for events, reports and reconnecting.
	stateShare = 0.1
	// saveShare of the budget is the most that a power cut can make the device forget.
	saveShare = 0.05
)

// LeastDailyBytes is the budget that a typical device needs for its heartbeats and its state alone.
func LeastDailyBytes(heartbeat time.Duration) int64 {
	return int64(float64(day/heartbeat) * (typicalSampleBytes + heartbeatOverhead) / (1 - stateShare))
}

// budget counts the link's bytes by the day, in UTC.
type budget struct {
	dayCount
	saved       int64 // the count on the disk
	seen        int64 // the link's own count when it was last added
	sampleBytes int
	held        bool // history waits
	overspent   bool
}

// dayCount is also the stored form.
type dayCount struct {
	Day   time.Time `json:"day"`
	Bytes int64     `json:"bytes"`
}

// metered reports whether the link is paid by the byte, as a daily budget or a send interval shows.
// Only then do samples and the disk have the count of the day's traffic.
func (o Options) metered() bool {
	return o.LinkBytes != nil && (o.DailyBytes > 0 || o.SendInterval > o.Interval)
}

func (u *Uplink) loadBudget() {
	_ = json.Unmarshal(u.buffer.Get(budgetKey), &u.budget.dayCount) // there is none at first
	u.budget.saved, u.budget.sampleBytes = u.budget.Bytes, typicalSampleBytes
}

// trustedNow is false until the bridge has told the time, so that a wrong clock cannot start a new day.
func (u *Uplink) trustedNow() (time.Time, bool) {
	if anchor, known := u.anchors[u.bootID()]; known {
		return anchor.Add(u.now()), true
	}
	return u.opts.Clock.Now().UTC(), u.opts.BrokerDelivery
}

// bytesToday brings the count up to date, and returns it.
func (u *Uplink) bytesToday() int64 {
	b := &u.budget
	if u.opts.LinkBytes == nil {
		return 0
	}
	total := u.opts.LinkBytes()
	now, trusted := u.trustedNow()
	if !trusted {
		return b.Bytes + total - b.seen // which day they belong to is settled later
	}
	today := now.Truncate(day)
	if today.After(b.Day) {
		b.Bytes, b.saved, b.overspent = 0, 0, false
	}
	b.Day, b.Bytes, b.seen = today, b.Bytes+total-b.seen, total
	return b.Bytes
}

// noteBudget puts the count into the next commit.
func (u *Uplink) noteBudget() {
	if u.opts.metered() {
		u.budget.saved = u.bytesToday()
		value, _ := json.Marshal(dayCount{u.budget.Day, u.budget.saved}) // a trusted time encodes
		u.buffer.Put(budgetKey, value)
	}
}

// checkDailyBytes updates the count of the day's traffic, and warns when it is over --daily-bytes.
// The count is stored with other commits, and asks for few of its own.
func (u *Uplink) checkDailyBytes() {
	b, used := &u.budget, u.bytesToday()
	if u.opts.DailyBytes == 0 {
		return
	}
	if b.saved < u.opts.DailyBytes && float64(used-b.saved) > saveShare*float64(u.opts.DailyBytes) {
		u.noteBudget()
		u.disk.urgent = true
	}
	if used > u.opts.DailyBytes && !b.overspent {
		b.overspent = true
		u.opts.Log.Warn().Int64("bytesToday", used).Msg("over --daily-bytes; heartbeats, events and reports still go")
	}
}

// backlogBudget returns the bytes that the backlog may take now: what is left after
// the day's remaining heartbeats and pings. It is zero while that is too little for a batch.
func (u *Uplink) backlogBudget() int {
	if u.opts.DailyBytes == 0 {
		return math.MaxInt
	}
	b := &u.budget
	now, _ := u.trustedNow()
	rest := now.Truncate(day).Add(day).Sub(now)
	heartbeats, pingBytes := int64(rest/u.opts.HeartbeatPeriod()), int64(0)
	if keepAlive := u.keepAlive(); keepAlive > 0 {
		pingBytes = int64(float64(mqtt.DailyPingBytes(keepAlive, u.opts.HeartbeatPeriod())) * float64(rest) / float64(day))
	}
	room := int64((1-stateShare)*float64(u.opts.DailyBytes)) - u.bytesToday() - heartbeats*int64(b.sampleBytes+heartbeatOverhead) - pingBytes
	held := room < smallBatchBytes
	if held && !b.held {
		u.opts.Log.Warn().Int64("bytesToday", u.bytesToday()).Msg("the backlog waits for room in --daily-bytes, which starts anew at midnight UTC")
	} else if !held && b.held {
		u.opts.Log.Info().Msg("the backlog has room in --daily-bytes again")
	}
	if b.held = held; held {
		return 0
	}
	return int(min(room, maxBatchBytes))
}
