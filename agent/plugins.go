package agent

import (
	"context"
	"sync"

	"github.com/outvane/outvane/agent/internal/deviceplugins"
)

// plugins is the stand-in for the kubelet, which runs while the settings give it a directory.
type plugins struct {
	dir     string
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (a *agent) followPlugins(ctx context.Context, dir string) {
	p := &a.plugins
	if dir == p.dir {
		return
	}
	p.stop()
	if p.dir = dir; dir == "" {
		return
	}
	ctx, p.cancel = context.WithCancel(ctx)
	p.running.Go(func() {
		deviceplugins.Run(ctx, deviceplugins.Options{Dir: dir, Store: a.uplink, Changed: a.sampler.Resources().SetPlugins, Log: a.log})
	})
}

func (p *plugins) stop() {
	if p.cancel != nil {
		p.cancel()
		p.running.Wait()
	}
}
