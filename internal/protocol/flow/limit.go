package flow

import (
	"math"
	"time"
)

const (
	// A limit is tested again after a while, since someone may have raised it. Each test can cost the connection.
	firstRetest = 10 * time.Minute
	maxRetest   = time.Hour
	// minLimit is below any broker's packet limit.
	minLimit = 256
)

// Limit learns a broker's packet limit, which MQTT 3.1.1 does not announce, from the sizes that
// get through and those that do not. One loss may be chance. The zero value knows of no limit.
type Limit struct {
	carried int // the largest size that got through
	lost    int // the smallest that did not
	losses  int
	retest  time.Duration
}

// Carried notes a message that got through.
func (l *Limit) Carried(size int) {
	if size >= l.lost {
		*l = Limit{carried: l.carried}
	}
	l.carried = max(l.carried, size)
}

// Lost notes a message that did not get through, and reports whether that has shown a limit for the first time.
func (l *Limit) Lost(now time.Duration, size int) bool {
	if size <= max(l.carried, minLimit) {
		*l = Limit{} // the size was not the cause, or else the limit has been lowered
		return false
	}
	if l.losses == 0 || l.losses == 1 && now >= l.retest {
		l.lost, l.losses = size, 0
	}
	l.lost, l.losses = min(l.lost, size), l.losses+1
	l.retest = now + min(firstRetest<<min(max(l.losses-2, 0), 3), maxRetest)
	return l.losses == 2
}

// LargestCarried returns the largest size that is known to get through.
func (l *Limit) LargestCarried() int { return l.carried }

// ForgetCarried discards the sizes that got through, as for a broker that may have restarted with other settings.
func (l *Limit) ForgetCarried() { l.carried = 0 }

// Refused returns the smallest size that does not get through, or zero if none is known.
func (l *Limit) Refused() int {
	if l.losses < 2 {
		return 0
	}
	return l.lost
}

// Allows reports whether a message that cannot be split is worth sending.
func (l *Limit) Allows(now time.Duration, size int) bool {
	return l.Refused() == 0 || size < l.lost || now >= l.retest
}

// PieceSize returns the size that a message should not exceed if it can be split.
func (l *Limit) PieceSize(now time.Duration) int {
	if l.Allows(now, math.MaxInt) {
		return math.MaxInt
	}
	return max(l.carried, min(l.lost/2, firstPiece), minLimit)
}
