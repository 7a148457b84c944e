// Outvane is the operator's tool for a fleet of edge devices.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/outvane/outvane/cmd/outvane/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	status := cli.Run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}
