package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// gcPercent starts a collection at 1 MiB of heap, where Go's default waits for 4.
	gcPercent = 25
	// timerSlack is how late the kernel may wake a thread. With the usual 50 µs, the
	// runtime's monitor wakes some twenty times during each sample.
	timerSlack = 5 * time.Millisecond
)

// tuneRuntime suits the runtime to a process that is nearly always asleep.
func tuneRuntime() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1) // goroutines then hand over to each other without waking a thread
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	// This fails in a build with cgo, which only costs some CPU.
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0)
}
