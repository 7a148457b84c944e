package agent

import (
	"fmt"
	"io"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

const (
	sendInterval = 5 * time.Minute
	sendings     = 3 // longer than the keepalive, so that any ping is counted
)

// RunMetered measures a day's bytes with 10 s samples sent every five minutes. It runs in
// real time: samples taken faster would be more alike, and so would compress too well.
func RunMetered(t sandbox.T, out io.Writer) {
	r := newRig(t)
	t.Logf("counting the bytes of a metered link for %v", sendings*sendInterval)
	w := r.wire(r.Broker.Addr)
	agent := r.agent("metered", w.addr, "--interval", "10s", "--send-interval", sendInterval.String())
	agent.AwaitDrained()
	r.sleep(15 * time.Second) // so that the window's ends fall between sendings
	connecting, before := r.traffic(w), agent.AwaitPending(0)
	r.sleep(sendings * sendInterval)
	total, after := r.traffic(w), agent.AwaitPending(0)
	if acked, want := after.Buffer.Acked-before.Buffer.Acked, uint64(sendings*sendInterval/(10*time.Second)); acked < want {
		t.Fatalf("%d records were acked, not %d", acked, want)
	}

	fmt.Fprint(out, "| Counted | Connecting | A sending | A day |\n|---|---|---|---|\n")
	line := func(name string, connecting, total float64) {
		each := (total - connecting) / sendings
		day := connecting + each*float64(24*time.Hour/sendInterval)
		fmt.Fprintf(out, "| %s | %s | %s | %s |\n", name, byteCount(connecting), byteCount(each), megabytes(day))
	}
	line("The TCP stream: TLS, MQTT, keepalives and acks", connecting.stream, total.stream)
	line("With TCP/IP headers", connecting.packets, total.packets)
	if after.Link.BytesToday > before.Link.BytesToday { // it starts anew at midnight
		line("As the agent counts it", float64(before.Link.BytesToday), float64(after.Link.BytesToday))
	}
	fmt.Fprintln(out)
}
