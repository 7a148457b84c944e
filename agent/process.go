package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/rs/zerolog"

	"github.com/outvane/outvane/agent/internal/identity"
	"github.com/outvane/outvane/agent/internal/remote"
	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/internal/config"
)

// errRestart ends a run when an EdgeConfig changes a key that needs a restart.
var errRestart = errors.New("restarting for other settings")

// process is what outlives a restart of the parts.
type process struct {
	log      zerolog.Logger
	logLevel config.Level
	remote   *remote.Machine

	hangups      <-chan os.Signal
	reloadFailed bool
	// device is the fleet and name of the run before, if there was one.
	device string
}

func newProcess(local *settings.Local, dataDir string, hangups <-chan os.Signal, stderr io.Writer) *process {
	p := &process{hangups: hangups}
	p.log = p.logLevel.Logger(local.Own().Log, stderr)
	p.remote = remote.New(remote.Options{Local: local, Disk: identity.Dir(dataDir), Now: systemClock{}.Monotonic, Log: p.log})
	return p
}

func (p *process) run(ctx context.Context) error {
	defer p.remote.Stop()
	for ctx.Err() == nil {
		a, err := p.start(ctx)
		if err != nil && p.remote.CannotStart(err) {
			continue
		} else if err != nil {
			return err
		}
		if err := a.run(ctx); !errors.Is(err, errRestart) {
			return err
		}
		p.device = nameOf(a.settings.Load())
	}
	return nil
}

func (p *process) start(ctx context.Context) (*agent, error) {
	c, err := p.remote.Settings().ForStart()
	if err != nil {
		return nil, err
	}
	// Settings on trial must not rename the device, which would then be assigned other EdgeConfigs.
	if name := nameOf(c); p.device != "" && name != p.device && p.remote.OnTrial() {
		return nil, fmt.Errorf("name: the device would be %s, and not %s", name, p.device)
	}
	p.logLevel.Set(c.Log)
	return newAgent(ctx, p, c)
}

func nameOf(c *settings.Settings) string { return c.Fleet + "/" + c.Name }

// reload reads the config file again, on SIGHUP.
func (p *process) reload() {
	local, err := p.remote.Local.Reload()
	if p.reloadFailed = err != nil; err != nil {
		p.log.Error().Err(err).Msg("cannot reload the config file; the running settings stay")
		return
	}
	p.remote.SetLocal(local)
	p.log.Info().Msg("reloaded the config file")
	if keys := local.NeedRestart(); len(keys) > 0 {
		p.log.Warn().Strs("keys", keys).Msg("these keys keep their old values until the agent is restarted")
	}
}
