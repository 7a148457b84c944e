// Command demo runs all of Outvane on this machine, on loopback, and shows its main job.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/outvane/outvane/internal/dev/sandbox"
)

func main() {
	stay := flag.Duration("for", 0, "end this long after the servers are up, or after the tour if that is later; 0 waits for Ctrl-C")
	flag.Parse()
	err := sandbox.Run(context.Background(), os.Stdout, func(scope *sandbox.Scope) {
		d := start(scope)
		var timeUp <-chan time.Time
		if *stay > 0 {
			timeUp = time.After(*stay)
		}
		d.showDevices()
		d.showReports()
		d.showOutage()
		d.showRollout()
		d.fillConsole()
		d.showCommands()
		if *stay == 0 {
			fmt.Println("\nThe demo stays up until Ctrl-C.")
		}
		d.stay(timeUp)
		fmt.Println("\nStopping everything.")
	})
	// An interruption fails only a demo that was asked to prove itself.
	if err != nil && (*stay > 0 || !errors.Is(err, context.Canceled)) {
		fmt.Fprintln(os.Stderr, "The demo failed:", err)
		os.Exit(1)
	}
}
