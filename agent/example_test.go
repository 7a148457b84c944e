package agent_test

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/outvane/outvane/agent"
)

// A program can carry an agent within it. Without --check-config, Run lasts until ctx ends.
func ExampleRun() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	args := []string{"--broker", "mqtt://broker.example.com", "--name", "pi-7", "--data-dir", "/var/lib/kiosk", "--check-config"}
	if err := agent.Run(ctx, args, os.Stdout, os.Stderr); err != nil {
		log.Print(err)
	}
	// Output: The settings are valid: device pi-7 of fleet default, broker mqtt://broker.example.com.
}
