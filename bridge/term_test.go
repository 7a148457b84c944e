package bridge

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/outvane/outvane/bridge/internal/kube"
	"github.com/outvane/outvane/bridge/internal/kube/leader"
	"github.com/outvane/outvane/bridge/internal/metrics"
	"github.com/outvane/outvane/internal/mqtt/aclcheck"
	"github.com/outvane/outvane/internal/protocol/fleet"
	"github.com/outvane/outvane/internal/protocol/history"
)

func TestWithoutTheAPIServerOnlyQuickEvictionsEndATerm(t *testing.T) {
	for lasts, want := range map[time.Duration]bool{3 * time.Second: true, time.Minute: false} {
		synctest.Test(t, func(t *testing.T) {
			m, resigned := metrics.New(prometheus.NewRegistry(), zerolog.Nop()), false
			leading := &term{
				Fleet:    fleet.New(fleet.Options{History: history.NewRecorder(history.Options{Metrics: m.Metrics, Now: time.Now}), Metrics: m.Metrics, Now: time.Now}),
				bridge:   &bridge{log: zerolog.Nop(), elector: leader.New(&kube.Client{}, "default", time.Second)},
				aclCheck: aclcheck.NewWatch("default", nil),
				resign:   func() { resigned = true },
			}
			for range maxEvictions {
				leading.Connected(nil)
				time.Sleep(lasts)
				leading.Disconnected(io.EOF)
			}
			if resigned != want {
				t.Errorf("after connections of %v, resigned is %t", lasts, resigned)
			}
		})
	}
}
