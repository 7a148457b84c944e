package fleet

import "time"

// Now returns the time by the clock that [Device.LastSeen] is of.
func (f *Fleet) Now() time.Time { return f.opts.Now() }
