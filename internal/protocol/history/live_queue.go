package history

import "sync"

// Bounds on the live records that wait for the sink. Past them, records wait on the devices.
const (
	maxLiveWaiting          = 20_000
	maxLiveWaitingPerDevice = 64
	// liveBatch is about what fits one request to a remote-write receiver.
	liveBatch = 250
	// liveWorkers carry 13,000 samples a second to a sink that takes 300 ms.
	liveWorkers = 16
)

// liveQueue hands live records to workers. A device's records go to one worker at a time, so they stay
// in order. While one worker is busy, another gets only a full batch: a fast sink sees no more
// requests than one worker would make, and a slow sink sees them in parallel.
type liveQueue struct {
	// due has a value when a worker may find something to take.
	due chan struct{}

	mu           sync.Mutex
	waiting      map[string][]liveRecord
	taken        map[string]bool // devices whose records a worker has
	ready        []string        // the other devices with records, oldest first
	readyRecords int
	records      int
}

func newLiveQueue() *liveQueue {
	return &liveQueue{due: make(chan struct{}, 1), waiting: map[string][]liveRecord{}, taken: map[string]bool{}}
}

// add reports whether there was room.
func (q *liveQueue) add(h liveRecord) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	before := q.waiting[h.Device]
	if q.records >= maxLiveWaiting || len(before) >= maxLiveWaitingPerDevice {
		return false
	}
	q.waiting[h.Device] = append(before, h)
	q.records++
	if !q.taken[h.Device] {
		if q.readyRecords++; len(before) == 0 {
			q.ready = append(q.ready, h.Device)
		}
	}
	q.wake()
	return true
}

// take returns a batch, or nil, and how many records still wait. The caller hands the batch to done.
func (q *liveQueue) take() (batch []liveRecord, left int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.worthTaking() {
		return nil, q.records
	}
	for ; len(q.ready) > 0 && len(batch) < liveBatch; q.ready = q.ready[1:] {
		device := q.ready[0]
		batch, q.taken[device] = append(batch, q.waiting[device]...), true
		delete(q.waiting, device)
	}
	q.records -= len(batch)
	q.readyRecords -= len(batch)
	q.wake()
	return batch, q.records
}

func (q *liveQueue) done(batch []liveRecord) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, h := range batch {
		if more := len(q.waiting[h.Device]); more > 0 && q.taken[h.Device] {
			q.ready, q.readyRecords = append(q.ready, h.Device), q.readyRecords+more
		}
		delete(q.taken, h.Device)
	}
}

func (q *liveQueue) worthTaking() bool {
	return q.readyRecords >= liveBatch || (q.readyRecords > 0 && len(q.taken) == 0)
}

func (q *liveQueue) wake() {
	if q.worthTaking() {
		select {
		case q.due <- struct{}{}:
		default:
		}
	}
}
