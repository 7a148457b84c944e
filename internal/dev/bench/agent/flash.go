package agent

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
	"github.com/outvane/outvane/internal/dev/sandbox/stack"
	"github.com/outvane/outvane/internal/protocol/uplink"
)

const (
	flashInterval = 10 * time.Second // the default

	// The card that the years are for. Its wear levelling is taken to be even.
	cardBytes, cardCycles = 16e9, 1000
)

// amplifications are the bytes that a card erases for each one written. Small synced writes are its worst case.
var amplifications = [...]float64{10, 100}

// flash is the bytes written for each sample at the default settings.
type flash struct{ online, offline float64 }

// flashRun is two agents at the default pace, which can run beside any other measurement.
type flashRun struct {
	online, offline *stack.Agent
	commits         float64 // bytes for each sample
}

func (r rig) startFlashRun() (f flashRun) {
	r.T.Logf("counting the commits of an offline agent")
	nowhere, pace := sandbox.FreeAddr(r.T), []string{"--interval", flashInterval.String()}
	commits, journal := r.commitBytes(nowhere)
	f = flashRun{r.agent("online", r.Broker.Addr, pace...), r.agent("offline", nowhere, pace...), commits}
	f.online.AwaitDrained()
	// A journal costs more while it grows, which it does only once.
	r.must(f.offline.Stop())
	r.must(os.Rename(journal, journalIn(f.offline)))
	f.offline.Restart()
	return f
}

// written returns the totals so far.
func (r rig) written(f flashRun) flash {
	return flash{r.usage(f.online.Pid()).written, r.usage(f.offline.Pid()).written}
}

// endFlashRun takes the totals from the two ends of a span of time.
func (r rig) endFlashRun(f flashRun, before, after flash, span time.Duration) flash {
	samples := float64(span / flashInterval)
	if acked := f.online.AwaitDrained().Buffer.Acked; float64(acked) < samples {
		r.T.Fatalf("only %d samples were acked", acked)
	}
	f.online.Kill()
	f.offline.Kill()
	return flash{(after.online - before.online) / samples, (after.offline-before.offline)/samples + f.commits}
}

func journalIn(agent *stack.Agent) string { return filepath.Join(agent.DataDir, "buffer.journal") }

// commitBytes returns a sample's share of the commits, which at the default pace are ten minutes apart. That is
// all that a quick agent writes beyond the one page in which it saves each sample. It also returns that agent's journal.
func (r rig) commitBytes(nowhere string) (bytes float64, journal string) {
	const grown, measured, pageBytes = 100, 320, 4096
	agent := r.agent("quick", nowhere, "--interval", "50ms", "--commit-interval", "0")
	at := func(records uint64) (produced, written float64) {
		status := agent.Await("has sampled enough", func(s uplink.Status) bool { return s.Buffer.Produced >= records })
		return float64(status.Buffer.Produced), r.usage(agent.Pid()).written
	}
	first, before := at(grown)
	last, after := at(grown + measured)
	r.must(agent.Stop())
	if after == before {
		r.T.Fatalf("commits wrote nothing to a disk: set TMPDIR to a directory that is not in memory")
	}
	return max(0, (after-before)/(last-first)-pageBytes), journalIn(agent)
}

func (f flash) print(out io.Writer) {
	fmt.Fprintf(out, "| Flash written | A sample | A day | Years of a %g GB card of %d cycles, at a write amplification of %g | At %g |\n|---|---|---|---|---|\n",
		cardBytes/1e9, cardCycles, amplifications[0], amplifications[1])
	line := func(name string, bytes float64) {
		day := bytes * float64(24*time.Hour/flashInterval)
		fmt.Fprintf(out, "| %s | %s | %s |", name, byteCount(bytes), megabytes(day))
		for _, amplification := range amplifications {
			years := "no wear"
			if day > 0 {
				years = fmt.Sprintf("%.1f", cardBytes*cardCycles/(day*amplification*365))
			}
			fmt.Fprintf(out, " %s |", years)
		}
		fmt.Fprintln(out)
	}
	line("Online", f.online)
	line("Offline", f.offline)
	fmt.Fprintln(out)
}
