package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/mqtt"
	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/internal/simulate"
	"github.com/outvane/outvane/topics"
)

// Simulated devices, and their backlogs, live in this process's memory.
const (
	maxSimulatedDevices = 1_000_000
	maxSimulatedBacklog = 20_000_000
)

// simulation is the flags of outvane simulate.
type simulation struct {
	simulate.FleetOptions
	backlog, duration, wait time.Duration
}

func simulateCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Drive many simulated devices, to size a broker and a bridge",
		Long: `Drive many simulated devices, to size a broker and a bridge.

They run the agent's own protocol code over real connections. The command fails
if a record is dropped, or is still not acked after --wait.

Use a trial fleet. All the devices log in alike, so the broker must let that
login publish as any device, which the one from outvane init does not. They leave
retained messages, and EdgeDevices with the label device.outvane.dev/kind=simulated.`,
		Example: `  outvane simulate --fleet trial --devices 10000
  outvane simulate --fleet trial --devices 1000 --backlog 1h --ramp 0
  outvane simulate --fleet trial --devices 100000 --interval 1m --per-connection 100`,
		Args: argCount(0, 0),
	}
	var o simulation
	flags := cmd.Flags()
	flags.IntVarP(&o.Devices, "devices", "n", 100, "the `number` of devices")
	flags.IntVar(&o.PerConnection, "per-connection", 1, "the `number` of devices that share a connection")
	flags.StringVar(&o.Name, "prefix", "sim", "the start of each device's `name`")
	flags.DurationVar(&o.Interval, "interval", 10*time.Second, "the time between a device's samples")
	flags.DurationVar(&o.Ramp, "ramp", 10*time.Second, "the time over which the devices connect")
	flags.DurationVar(&o.backlog, "backlog", 0, "the outage whose samples each device holds at the start")
	flags.DurationVar(&o.duration, "duration", time.Minute, "how long to run after the ramp; Ctrl-C ends it early")
	flags.DurationVar(&o.wait, "wait", time.Minute, "the longest to wait for the last acks")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := o.check(); err != nil {
			return err
		}
		o.Broker, o.Fleet, o.Labels = s.broker, s.fleet, map[string]string{"kind": "simulated"}
		o.Backlog = int(o.backlog / o.Interval)
		return o.run(cmd.Context(), cmd.OutOrStdout())
	}
	return cmd
}

func (o simulation) check() error {
	switch {
	case o.Devices < 1 || o.Devices > maxSimulatedDevices:
		return fmt.Errorf("--devices: must be from 1 to %d", maxSimulatedDevices)
	case o.PerConnection < 1 || o.PerConnection > 1000:
		return errors.New("--per-connection: must be from 1 to 1000")
	case o.Interval < topics.MinHeartbeat || o.Interval > topics.MaxHeartbeat:
		return fmt.Errorf("--interval: must be from %v to %v", topics.MinHeartbeat, topics.MaxHeartbeat)
	case min(o.Ramp, o.backlog, o.duration, o.wait) < 0:
		return errors.New("--ramp, --backlog, --duration and --wait must not be negative")
	case int64(o.backlog/o.Interval) > int64(maxSimulatedBacklog/o.Devices):
		return fmt.Errorf("--backlog: the devices would hold over %d samples, of 1 KB each: shorten it, or use fewer devices", maxSimulatedBacklog)
	}
	if err := input.CheckName(simulate.DeviceName(o.Name, o.Devices-1)); err != nil {
		return fmt.Errorf("--prefix: %w", err)
	}
	return nil
}

func (o simulation) run(ctx context.Context, out io.Writer) error {
	if err := o.tryBroker(ctx); err != nil {
		return err
	}
	fmt.Fprintf(out, "Simulating %d devices on %d connections, with a sample every %v.\n\n", o.Devices, (o.Devices-1)/o.PerConnection+1, o.Interval)
	fleet, err := simulate.NewFleet(ctx, o.FleetOptions)
	if err != nil {
		return err
	}
	// The devices outlive Ctrl-C by a moment, so that what is in flight is not taken for lost.
	fleetCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { fleet.Run(fleetCtx) })

	load, cancel := context.WithTimeout(ctx, o.Ramp+o.duration)
	defer cancel()
	showProgress(load, out, fleet)
	if ctx.Err() != nil {
		ctx, o.wait = fleetCtx, min(o.wait, time.Second)
	}
	settling, cancel := context.WithTimeout(ctx, o.wait)
	defer cancel()
	return summarize(out, fleet.Settle(settling))
}

// tryBroker connects once, so that a wrong setting gives one error instead of a fleet that never connects.
func (o simulation) tryBroker(ctx context.Context) error {
	if _, err := o.Broker.Resolve(); err != nil {
		return err
	}
	options := mqtt.ForDevice(o.Broker, o.Fleet, simulate.DeviceName(o.Name, 0), o.Interval)
	conn, err := mqtt.Dial(ctx, options, nil, func(mqtt.Message) {})
	if err != nil {
		return fmt.Errorf("cannot connect to %s: %w", o.Broker, err)
	}
	conn.Close()
	return nil
}

func showProgress(ctx context.Context, out io.Writer, fleet *simulate.Fleet) {
	const period, columns = 5 * time.Second, "%8v %10v %10v %10v %10v %10v\n"
	fmt.Fprintf(out, columns, "TIME", "CONNECTED", "ACKED/S", "PENDING", "P50", "P99")
	var last simulate.Stats
	for start, tick := time.Now(), time.Tick(period); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		now := fleet.Stats()
		latency := now.Latency.Since(last.Latency)
		fmt.Fprintf(out, columns, time.Since(start).Round(time.Second), now.Connected, (now.Acked-last.Acked)/uint64(period.Seconds()),
			now.Pending, quantile(latency, 0.5), quantile(latency, 0.99))
		if now.LinkError != "" && last.LinkError == "" {
			fmt.Fprintln(out, "A device says:", show.Line(now.LinkError))
		}
		last = now
	}
}

func summarize(out io.Writer, t simulate.Stats) error {
	fmt.Fprintf(out, "\nRecords:      %d produced, %d acked, %d pending, %d dropped\n", t.Produced, t.Acked, t.Pending, t.Dropped)
	fmt.Fprintf(out, "Live samples: %d acked in time, %d left to the backlog\n", t.Latency.Count(), t.Missed)
	fmt.Fprintf(out, "Time to ack:  p50 %s, p99 %s, longest %s\n", quantile(t.Latency, 0.5), quantile(t.Latency, 0.99), quantile(t.Latency, 1))
	switch {
	case t.Pending+t.Dropped == 0:
		return nil
	case t.LinkError != "":
		return fmt.Errorf("%d records were not delivered: %s", t.Pending+t.Dropped, t.LinkError)
	}
	return fmt.Errorf("%d records were not delivered: check that a bridge runs for this fleet, or raise --wait", t.Pending+t.Dropped)
}

func quantile(h simulate.Histogram, q float64) string {
	if h.Count() == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f ms", h.Quantile(q).Seconds()*1000)
}
