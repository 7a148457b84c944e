package fleet

import "time"

// rateLimiter is one device's token bucket, kept as what has been spent so that the zero value is full.
type rateLimiter struct {
	spent float64
	at    time.Time
}

// tokenBytes makes a large message cost as much as several.
const tokenBytes = 16 << 10

func (a *rateLimiter) refund() { a.spent = max(0, a.spent-1) }

func (a *rateLimiter) allow(size int, limits Limits, now time.Time) bool {
	rate := float64(limits.MessagesPerSec)
	a.spent, a.at = max(0, a.spent-rate*now.Sub(a.at).Seconds()), now
	// The burst must hold a whole resend of reports, or it would never end.
	burst := rate + float64(limits.Reports)*float64(2+limits.ReportBytes/tokenBytes)
	cost := float64(1 + size/tokenBytes)
	if a.spent+cost > burst {
		return false
	}
	a.spent += cost
	return true
}
