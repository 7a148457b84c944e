package scale

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

// RunHistory measures the built-in store. DEVICES in the environment makes the fleet smaller, for a trial.
func RunHistory(t sandbox.T, out io.Writer) {
	devices, err := strconv.Atoi(cmp.Or(os.Getenv("DEVICES"), "10000"))
	check(t, err)
	printTable(t, out, []part{{"history", func(t sandbox.T) []row { return historyMemory(t, devices) }}})
}

// stormBacklog is more than the store holds in memory of one series, so a longer one takes more time and no more memory.
const stormBacklog = 6 * time.Minute

// historyMemory runs a fleet, and then brings it all back in the same instant, each device with a backlog.
func historyMemory(t sandbox.T, devices int) []row {
	const gib = 1 << 20 // in KiB
	s := startSystem(t, startMosquitto(t))
	options := fleetOf(s.Broker, devices)
	fleet := newFleet(t, options)
	stop := background(t, fleet.Run)
	s.awaitWritten(devices)
	cores := startCountingCPU(t, s.bridge.Process)
	p99 := watchAcks(t, fleet).Quantile(0.99)
	pass(t, time.Minute-window)
	used, tally, kib := cores(), settle(t, fleet, time.Minute), peakKiB(t, s.bridge.Process)
	rows := []row{{
		fmt.Sprintf("%d devices with history, a sample every 10 s", devices),
		fmt.Sprintf("%d series; peak %.0f MiB; %.2f cores; p99 to ack %s; %d of %d records acked", s.metric("history_series"), kib/1024, used, millis(p99), tally.Acked, tally.Produced),
		"under 1 GiB; all acked", kib < gib && tally.Acked == tally.Produced,
	}}
	t.Logf("%s", rows[0].measured) // the rest takes minutes
	rows = append(rows, s.measureConsole(fleet, devices, p99)...)
	stop()

	// The backlogs cover the first run's time too, so a few samples meet one of its own, and are rightly rejected.
	options.Ramp, options.Backlog = 0, int(stormBacklog/interval)
	fleet = newFleet(t, options)
	start := time.Now()
	stop = background(t, fleet.Run)
	tally = settle(t, fleet, 10*time.Minute)
	took := time.Since(start)
	t.Logf("the backlogs are in after %.0f s, with a peak of %.0f MiB", took.Seconds(), peakKiB(t, s.bridge.Process)/1024)
	// The store merges the backlogs' blocks a minute after the last. Another bridge measures the disk meanwhile.
	merged := time.Now().Add(80 * time.Second)
	disk := alone(t, historyDisk)
	pass(t, time.Until(merged))
	kib = peakKiB(t, s.bridge.Process)
	anonymous := statusKiB(t, s.bridge.Process, "RssAnon")

	// What was acked must outlast a kill.
	s.bridge.Kill()
	stop()
	start = time.Now()
	s.bridge.Restart()
	sandbox.Eventually(t, "the store is open", func() error { _, err := s.bridge.Query("up"); return err })
	opening := time.Since(start)
	stored := total(t, s.bridge, "count_over_time(outvane_device_sample_sequence[1h])")
	return append(rows, row{
		"Then all connect at once, each with a backlog of 6 minutes",
		fmt.Sprintf("%d of %d records in %.0f s, and %d rejected for a millisecond that the first run had; p99 to ack %s; peak %.0f MiB, and %.0f MiB afterwards without mapped files",
			tally.Acked, tally.Produced, took.Seconds(), tally.Dropped, millis(tally.Latency.Quantile(0.99)), kib/1024, anonymous/1024),
		"under 1 GiB; all arrives", kib < gib && tally.Pending == 0,
	}, row{
		"Then the bridge is killed",
		fmt.Sprintf("it answers queries after %.0f s, with %d samples; peak %.0f MiB", opening.Seconds(), stored, peakKiB(t, s.bridge.Process)/1024),
		"under 1 GiB; has all that was acked", peakKiB(t, s.bridge.Process) < gib && stored >= int(tally.Acked),
	}, disk)
}

// historyDisk has devices sample a hundred times faster, so that their chunks fill as in an hour,
// and their times have real jitter. A backup is the size of the blocks that they make.
func historyDisk(t sandbox.T) row {
	const devices, month = 12, 30 * 24 * time.Hour
	s := &stack.Stack{T: t, Fleet: fleetName, Broker: startMosquitto(t)}
	bridge := s.StartBridge()
	options := fleetOf(s.Broker, devices)
	options.Interval, options.Ramp = interval/100, 0
	stop := background(t, newFleet(t, options).Run)
	pass(t, time.Minute)
	stop()

	const sequence = "outvane_device_sample_sequence"
	samples, series := total(t, bridge, "count_over_time("+sequence+"[1h])"), total(t, bridge, `count(last_over_time({device!=""}[1h]))`)
	request, err := http.NewRequestWithContext(lifetime(t), http.MethodPost, bridge.ConsoleURL+"/v1/backup", nil)
	check(t, err)
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	size, err := io.Copy(io.Discard, response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("the backup answered %s: %v", response.Status, err)
	}
	each := float64(size) / float64(samples)
	return row{
		"Disk for a device, at a sample every 10 s",
		fmt.Sprintf("%.0f MiB in 30 days: %.0f B a sample of %d series, measured over %d samples", each*float64(month/interval)/(1<<20), each, series/devices, samples),
		"measured", true,
	}
}
