package bridge_test

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/outvane/outvane/bridge"
)

// A program can carry a bridge within it. Without --check-config, Run lasts until ctx ends.
func ExampleRun() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	args := []string{"--broker", "mqtt://broker.example.com", "--fleet", "shop", "--check-config"}
	if err := bridge.Run(ctx, args, os.Stdout, os.Stderr); err != nil {
		log.Print(err)
	}
	// Output: The settings are valid: fleet shop, broker mqtt://broker.example.com.
}
