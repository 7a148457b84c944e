package agent

import (
	"context"
	"net"
	"os"
	"strconv"
	"time"
)

// notifySystemd serves a unit of Type=notify. The agent is ready once it
// samples, whatever the broker does.
func (a *agent) notifySystemd(ctx context.Context) {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return
	}
	conn, err := net.Dial("unixgram", socket)
	if err != nil {
		a.log.Warn().Err(err).Msg("cannot notify systemd")
		return
	}
	defer conn.Close()
	notify := func(state string) { _, _ = conn.Write([]byte(state)) } // if the write fails, systemd times out and acts
	notify("READY=1")

	micros, _ := strconv.ParseInt(os.Getenv("WATCHDOG_USEC"), 10, 64)
	limit := time.Duration(micros) * time.Microsecond
	for tick := time.Tick(limit / 4); ; { // without a watchdog it never ticks
		select {
		case <-ctx.Done():
			if !restarting(ctx) {
				notify("STOPPING=1")
			}
			return
		case <-tick:
		}
		a.uplink.Health() // it hangs if the uplink is stuck
		if a.sampler.Busy() < limit {
			notify("WATCHDOG=1")
		}
	}
}
