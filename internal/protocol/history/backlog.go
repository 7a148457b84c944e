package history

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/protocol/decode"
	"github.com/outvane/outvane/internal/protocol/metrics"
	"github.com/outvane/outvane/topics"
)

// maxBatchLines bounds the memory of a batch of tiny lines, each of which
// becomes a whole record. No real record is short enough to reach it.
const maxBatchLines = 32 << 10

type batch struct {
	device  string
	payload []byte
	reports []topics.Report
}

// batches tracks the batches that are queued or being stored. Only a device's oldest is in the queue, and
// the others wait in behind, so that its batches are stored in order.
type batches struct {
	behind map[string][]batch // by device
	count  int
}

// Backlog queues a copy of a batch. It returns false if the queue is full, or the device has too many batches waiting.
// If the batch ends in a live sample, reports are its [Record.Reports].
func (r *Recorder) Backlog(device string, payload []byte, reports ...topics.Report) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	b := &r.batches
	switch behind, hasBatch := b.behind[device]; {
	case !hasBatch && b.count < backlogQueue:
		b.behind[device] = nil
		r.backlog <- batch{device, slices.Clone(payload), reports}
	case hasBatch && b.count < backlogQueue/2 && len(behind)+1 < topics.MaxBatches: // the other half is for other devices
		b.behind[device] = append(behind, batch{device, slices.Clone(payload), reports})
	default:
		return false
	}
	b.count++
	return true
}

// release frees the slot of a device's finished batch, and queues its next batch, if any.
func (r *Recorder) release(device string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	b := &r.batches
	b.count--
	if behind := b.behind[device]; len(behind) > 0 {
		r.backlog <- behind[0]
		b.behind[device] = slices.Delete(behind, 0, 1)
	} else {
		delete(b.behind, device)
	}
}

// Busy tells a device that its batch was not read, and to send it again later.
func (r *Recorder) Busy(device string) {
	r.send(device, topics.Ack{RetryAfterSeconds: retryAfterSeconds, Reason: "the bridge is busy with other backlogs"})
}

func (r *Recorder) storeBatch(ctx context.Context, b batch) {
	r.o.Metrics.QueueDepth.WithLabelValues("backlog").Set(float64(len(r.backlog)))
	var reply reply
	r.parsing <- struct{}{}
	records := r.unpack(b, &reply)
	<-r.parsing
	for i, result := range r.store(ctx, records) {
		r.addResult(&reply, records[i].Stamp(), result)
	}
	// The ack makes the device send its next batch, so its slot must be free first.
	r.release(b.device)
	// A batch that could not be unpacked gets no ack, so the device sends it again at half the size.
	for _, part := range reply.split(len(b.payload)) {
		r.send(b.device, part)
	}
}

// unpack unpacks a batch. It returns the records that are fit for the sink, and adds the results of the others to reply.
func (r *Recorder) unpack(b batch, reply *reply) (records []Record) {
	topic := topics.Topic{Fleet: r.o.Fleet, Device: b.device, Kind: topics.KindBacklog}.String()
	lines, err := topics.UnpackBacklog(b.payload, r.o.UnpackedBytes)
	if errors.Is(err, topics.ErrTooLarge) {
		r.o.Metrics.Refuse(metrics.TooLarge, topic, err)
		return nil
	} else if err != nil {
		r.o.Metrics.Refuse(metrics.Malformed, topic, err)
		return nil
	}
	latest := r.o.Now().Add(topics.MaxClockSkew)
	count := 0
	for line := range lines {
		if count++; count > maxBatchLines {
			r.o.Metrics.Refuse(metrics.TooLarge, topic, errors.New("the batch has too many lines"))
			break
		}
		record, reason, err := parse(b.device, line)
		if err != nil {
			r.o.Metrics.Refuse(reason, topic, err)
			var stamp topics.Stamp
			if decode.Unmarshal(line, &stamp) == nil && stamp.Validate() == nil {
				// A later release of the bridge may read it.
				reply.last = stamp
				r.addResult(reply, stamp, refuse("the bridge cannot read the record: "+err.Error()))
			}
			continue
		}
		r.noteEvent(record)
		reply.last = record.Stamp()
		switch stamp := reply.last; {
		case stamp.Time.After(latest):
			// A receiver that stored it might then refuse every other device's current records as too old.
			r.addResult(reply, stamp, refuse("the record is dated after the bridge's clock"))
		case !input.PlausibleTime(stamp.Time):
			// Only the device can tell whether it will yet learn the true time.
			r.addResult(reply, stamp, refuse("the record was dated by a clock that was never set"))
		default:
			records = append(records, record)
		}
	}
	if last := len(records) - 1; b.reports != nil && last >= 0 && records[last].Stamp() == reply.last {
		records[last].Reports = b.reports
	}
	return records
}

func refuse(reason string) Result { return Result{Reason: reason, Refused: topics.RefusedRecords} }

func parse(device string, line []byte) (Record, metrics.Refusal, error) {
	if len(line) > topics.MaxMessageBytes {
		return Record{}, metrics.TooLarge, fmt.Errorf("the record takes %d bytes, and the limit is %d", len(line), topics.MaxMessageBytes)
	}
	sample, event, err := decode.Record(line)
	return Record{Device: device, Sample: sample, Event: event}, metrics.Malformed, err
}
