// Command outvane-agent runs package agent.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/outvane/outvane/agent"
)

// shutdownGrace is how long further signals are ignored during shutdown, so that none interrupts the buffer's last commit.
const shutdownGrace = 30 * time.Second

func main() {
	tuneRuntime()
	// Neither a closed terminal nor a closed log may end the agent before its last commit.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGHUP)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { time.AfterFunc(shutdownGrace, stop) })
	if err := agent.Run(ctx, os.Args[1:], os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "outvane-agent:", err)
		os.Exit(1)
	}
}
