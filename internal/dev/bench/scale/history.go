package scale

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
)

// RunHistory measures the built-in store. DEVICES in the environment makes the fleet smaller, for a trial.
func RunHistory(t sandbox.T, out io.Writer) {
	devices, err := strconv.Atoi(cmp.Or(os.Getenv("DEVICES"), "10000"))
	check(t, err)
	printTable(t, out, []part{
		{"history", func(t sandbox.T) []row { return historyMemory(t, devices) }},
		{"ceiling", func(t sandbox.T) []row { return []row{historyCeiling(t)} }},
		{"disk", func(t sandbox.T) []row { return []row{historyDisk(t)} }},
	})
}

// stormBacklog fills a chunk of late points, and leaves about as many in memory as a backlog of any length does on average.
const stormBacklog = 7 * time.Minute

// historyMemory takes one bridge through all that costs it memory.
func historyMemory(t sandbox.T, devices int) (rows []row) {
	dataDir := t.TempDir()
	store := filepath.Join(dataDir, fleetName, "history")
	// The EdgeDevices are made while the store is filled.
	filler := sandbox.Start(t, buildProgram(t, "./bridge/internal/history/builtin/fill"), "-dir", store, "-devices", strconv.Itoa(devices))
	s := startSystem(t, startMosquitto(t), noHistory)
	options := fleetOf(s.Broker, devices)
	fleet := newFleet(t, options)
	stop := background(t, fleet.Run)
	s.awaitWritten(devices)
	stop()
	check(t, s.bridge.Stop())
	await(t, func() bool { return !filler.Running() })
	check(t, filler.Wait())

	// add ends a row with the peak since the last one.
	add := func(load, measured string, met bool) {
		peak := peakKiB(t, s.bridge.Process) / 1024
		measured = fmt.Sprintf("%s; peak %.0f MiB, and then %.0f without mapped files", measured, peak, statusKiB(t, s.bridge.Process, "RssAnon")/1024)
		t.Logf("%s: %s", load, measured) // the rest takes minutes
		rows = append(rows, row{load, measured, "under 1 GiB, and nothing is lost", met && peak < 1024})
		check(t, os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", s.bridge.Pid()), []byte("5"), 0))
	}

	fleet = newFleet(t, options)
	start := time.Now()
	s.bridge = s.StartBridge("--data-dir", dataDir, "--lease-duration", "15s")
	stop = background(t, fleet.Run)
	opening := s.awaitStore(start)
	closePage := background(t, s.keepOpen("/", 0, new(requests)))
	await(t, func() bool { return len(blocksIn(t, store)) > 0 })
	compacting := time.Since(start) - opening
	tally := settle(t, fleet, 5*time.Minute)
	add(fmt.Sprintf("It starts on a full head, and compacts that while %d devices connect", devices),
		fmt.Sprintf("it opens in %.0f s, and writes the block in %.0f s", opening.Seconds(), compacting.Seconds()), tally.Pending == 0)

	pass(t, window) // the compaction goes on to cut the log
	cores, before := startCountingCPU(t, s.bridge.Process), fleet.Stats().Latency
	pass(t, time.Minute)
	used, acks := cores(), fleet.Stats().Latency.Since(before)
	tally = settle(t, fleet, time.Minute)
	add("A sample every 10 s, with the rules and an open console",
		fmt.Sprintf("%d series; %.2f cores; to ack, median %s and p99 %s; %d of %d records acked",
			s.metric("history_series"), used, millis(acks.Quantile(0.5)), millis(acks.Quantile(0.99)), tally.Acked, tally.Produced), tally.Acked == tally.Produced)
	closePage()
	rows = append(rows, s.measureConsole(fleet, devices, acks.Quantile(0.99))...)
	background(t, s.keepOpen("/", 0, new(requests)))
	stop()

	// The backlogs cover the first run's time too, so a few samples meet one of its own, and are rightly rejected.
	options.Ramp, options.Backlog = 0, int(stormBacklog/interval)
	fleet = newFleet(t, options)
	start = time.Now()
	stop = background(t, fleet.Run)
	tally = settle(t, fleet, 10*time.Minute)
	took, apart := time.Since(start), len(blocksIn(t, store))
	// The store merges the backlogs' blocks a minute after the last.
	for deadline := time.Now().Add(3 * time.Minute); apart > 4 && len(blocksIn(t, store)) >= apart && time.Now().Before(deadline); {
		pass(t, time.Second)
	}
	add("Then all connect at once, each with a backlog of 7 minutes",
		fmt.Sprintf("%d of %d records in %.0f s, and %d rejected for a millisecond that the first run had; p99 to ack %s; %d blocks merged into %d",
			tally.Acked, tally.Produced, took.Seconds(), tally.Dropped, millis(tally.Latency.Quantile(0.99)), apart, len(blocksIn(t, store))), tally.Pending == 0)

	// What was acked must outlast a kill.
	acked := fleet.Stats().Acked
	s.bridge.Kill()
	stop()
	killed := time.Now()
	s.bridge.Restart()
	opening = s.awaitStore(killed)
	span := int(time.Since(start.Add(-2 * stormBacklog)).Seconds())
	stored := total(t, s.bridge, fmt.Sprintf("count_over_time(outvane_device_sample_sequence[%ds])", span))
	add("Then the bridge is killed", fmt.Sprintf("it answers queries after %.0f s", opening.Seconds()), stored >= int(acked))
	return rows
}

// await waits for longer than [sandbox.Eventually] would.
func await(t sandbox.T, done func() bool) {
	for deadline := time.Now().Add(15 * time.Minute); !done(); pass(t, time.Second) {
		if time.Now().After(deadline) {
			t.Fatalf("the store is still busy after 15 minutes")
		}
	}
}

func (s *system) awaitStore(since time.Time) time.Duration {
	await(s.T, func() bool { _, err := s.bridge.Query("up"); return err == nil })
	return time.Since(since)
}

// blocksIn leaves out those that are being written or removed, whose names have a suffix.
func blocksIn(t sandbox.T, store string) []string {
	blocks, err := filepath.Glob(filepath.Join(store, "tsdb", strings.Repeat("?", 26)))
	check(t, err)
	return blocks
}

func historyCeiling(t sandbox.T) row {
	s := startSystem(t, startMosquitto(t))
	f := newFlood(t, s.Broker)
	s.awaitWritten(floodDevices)
	most := f.measure(t, s.bridge.Process)
	return row{"The most samples a second", fmt.Sprintf("%.0f, at %d µs of CPU each", most.perSecond, most.cpuEach.Microseconds()), "measured", true}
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
	pass(t, 40*time.Second)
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
