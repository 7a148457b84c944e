package fleet

import "time"

// tickOutboxes sends what waits for time to pass.
func (f *Fleet) tickOutboxes(time.Time) {}

// pauseOutboxes follows the end of the bridge's connection.
func (f *Fleet) pauseOutboxes(time.Time) {}
