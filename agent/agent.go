// Package agent is the process on a device. It samples the hardware, evaluates its
// conditions, takes reports from local programs, and delivers all of it over MQTT.
package agent

import (
	"context"
	"errors"
	"io"
	"os"
	ossignal "os/signal"
	"syscall"

	"github.com/outvane/outvane/agent/internal/settings"
	"github.com/outvane/outvane/hw"
	"github.com/outvane/outvane/internal/config"
)

// Run runs an agent until ctx ends, which is a clean stop and no error. Args are those of
// outvane-agent, without the program's name. The log goes to stderr. SIGHUP reloads the config file.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	hangups := make(chan os.Signal, 1)
	ossignal.Notify(hangups, syscall.SIGHUP) // before the file is read, so that no change is missed
	defer ossignal.Stop(hangups)

	local, err := settings.Read(args, stdout, stderr)
	if errors.Is(err, config.ErrDone) {
		return nil
	} else if err != nil {
		return err
	}
	c, err := local.Own().ForStart()
	switch {
	case err != nil:
		return err
	case c.SaveRootReadings:
		return hw.SaveRootReadings()
	case c.Reset:
		return reset(c, stdout)
	case c.Once:
		return printSample(ctx, c, stdout, stderr)
	case c.CheckConfig:
		return checkConfig(c, stdout)
	}
	return newProcess(local, c.DataDir, hangups, stderr).run(ctx)
}
